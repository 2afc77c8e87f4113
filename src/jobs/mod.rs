//! Builds what the operator creates: Jobs from a member's own pod template, placeholders, PVCs and Secrets.

mod api_token;
mod backup_image;
mod downward;
mod inputs;
mod job;
mod member_pod;
mod objects;
mod order;
mod placement;
mod probe;
mod resources;
mod scope;
mod trial;
mod user_metadata;

pub(crate) use backup_image::BACKUP_IMAGE_CONTAINER;
pub(crate) use job::job_for;
pub use job::{job, sized_job};
pub use member_pod::AGENT_CONTAINER;
pub use objects::*;
pub use order::{JobOrder, Likeness, Placement};
pub use resources::Sizing;
pub use scope::{AgentImage, Scope};
pub(crate) use scope::{JobOwner, JobScope};
pub use trial::{add_pull_secrets, next_pod_of, pod_of, pod_under_members_account};
pub(crate) use trial::{apply_defaults, memory_limit};
