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

pub mod agent {
    #[deprecated(note = "moved to `kanidm::backup`")]
    pub mod backup {
        pub use crate::kanidm::backup::{
            CarriedIdentity, Compression, Encoding, Form, Hashed, Inspection, Problem, Sniffed as Glance, entry,
            inspect, limits, normalise, sniff as glance,
        };
    }

    #[deprecated(note = "moved to `kanidm::preview`")]
    pub mod preview {
        pub use crate::kanidm::preview::{Preview, compare};
    }

    #[deprecated(note = "moved to `storage`")]
    pub mod source {
        use std::path::{Path, PathBuf};

        pub use crate::storage::{Error, Fetched, Places, Request, fetch, list};
        use crate::{kanidm::Server, protocol::paths, storage::Mounts};

        #[deprecated(note = "moved to `storage::kaniop`")]
        pub mod s3 {
            pub use crate::storage::kaniop::{Decrypted, Envelope, Manifest};
        }

        impl Places {
            #[doc(hidden)]
            #[deprecated(note = "use `Places::of_member`")]
            pub fn new(online_backup_folder: Option<PathBuf>, db_path: &Path, server: &Server) -> Self {
                let mounts = Mounts {
                    claim: paths::SOURCE_CLAIM.into(),
                    credentials: paths::S3_CREDENTIALS.into(),
                    ca: paths::S3_CA.into(),
                    encryption_key: paths::ENCRYPTION_KEY.into(),
                };
                Self::of_member(online_backup_folder, db_path, server, mounts)
            }
        }
    }
}
