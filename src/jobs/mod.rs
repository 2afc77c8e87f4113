//! Builds what the operator creates: Jobs from a member's own pod template, placeholders, PVCs, Secrets and aliases.

mod aliases;
mod inputs;
mod job;
mod member_pod;
mod objects;
mod order;
mod placement;
mod scope;

pub use aliases::{AliasOrder, aliases, aliases_name};
pub use job::{AGENT_CONTAINER, job};
pub use objects::*;
pub use order::{JobOrder, Placement};
pub(crate) use scope::JobOwner;
pub use scope::{AgentImage, Scope};
