//! Promises 12 and 13: what was revoked stays revoked, and only what was previewed is granted.

mod approved;
mod disasters;
mod flaws;
mod made_up;
mod privacy;
mod properties;
mod real_server_only;
pub mod revoked;
pub mod secrets;
