//! `.kanidm-restore`, the agent's folder beside the database. `docs/architecture.md` describes it.

mod exchange;
mod folder;
mod kept;
mod layout;
mod record;
mod restores;
pub mod space;
mod staging;

pub use self::{
    folder::{Access, Folder},
    kept::{Kept, Limits},
    layout::{Subfolder, Volume},
    record::{Notes, Record},
};
