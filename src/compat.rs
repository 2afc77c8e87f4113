//! The public paths of release 0.1.0 that have since moved or been renamed. Nothing else in the crate uses them.
//!
//! Each module here is re-exported, hidden, by the module that it is named for. Rust ignores `#[deprecated]` on a
//! `pub use`, so the warning comes from a deprecated module or type alias around it.
#![allow(deprecated)]

pub mod root {
    #[deprecated(note = "moved to `operator::drill`")]
    pub mod drill {
        pub use crate::operator::drill::{Args, Error, run};
    }

    #[deprecated(note = "moved to `operator::metrics`")]
    pub mod metrics {
        pub use crate::operator::metrics::{CONTENT_TYPE, render};
    }

    #[deprecated(note = "read the restore's status")]
    pub mod history {
        pub use crate::api::history::{
            Category as Mode, Span, category as mode, created_at, current, moved_at, outage, phase, since, timeline,
        };
        pub use crate::api::keys::DRILL;
    }
}

pub mod api {
    #[deprecated(note = "renamed to `FailedAttempt`")]
    pub type Setback = crate::api::FailedAttempt;
}

pub mod plan {
    #[deprecated(note = "use `Driver`, which keeps this state itself")]
    pub type Doubt = crate::plan::RetryState;

    #[deprecated(note = "renamed to `Event`")]
    pub type Notice = crate::plan::Event;
}
