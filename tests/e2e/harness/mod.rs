//! Gives each test a namespace with a replicated Kanidm and an operator of its own.
//!
//! ```ignore
//! let site = Setup::members(3).start();
//! site.make_mistake();
//! site.restore("undo", json!({})).completed();
//! site.assert_restored();
//! ```

mod advice;
mod backup;
mod cluster;
mod data;
pub mod kaniop;
pub mod logins;
mod members;
mod operator;
mod prepared;
mod restore;
mod setup;
mod site;
mod volumes;

pub use api::{Credentials, Data, Phase, Reason, Verifier, keys};
pub use serde_json::json;

pub use self::advice::{commands_in, follow_advice, kubectl_plugin, search_path};
pub use self::cluster::{
    FIELD_MANAGER, Kind, Objects, block_on, client, cluster_wide, lock_file, merge, repository, run, setting,
};
pub use self::data::{A, B, BACKUP, C, assert_writes_spread};
pub use self::members::{claim_of, member};
pub use self::operator::CHART;
pub use self::restore::Restore;
#[allow(unused_imports, reason = "the benchmark uses it")]
pub use self::setup::make_alone;
pub use self::setup::{SHELL_IMAGE, Setup};
pub use self::site::Site;
pub use self::volumes::{NODE1, NODE2, OWNER_LABEL, claim_spec};
pub use crate::support::wait::{wait_for, wait_until};

/// Where pods reach a server that a test starts.
pub const GATEWAY: std::net::Ipv4Addr = std::net::Ipv4Addr::new(10, 200, 0, 1);

/// Fails unless `text` holds every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
