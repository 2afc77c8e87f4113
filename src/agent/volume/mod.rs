//! `.kanidm-restore`, the agent's folder beside the database. `docs/architecture.md` describes it.

mod exchange;
mod folder;
mod kept;
mod layout;
pub mod space;

pub use self::{
    folder::{Access, Folder, Notes, Offered, Record},
    kept::{Kept, Limits},
    layout::{ROOT, Subfolder, Volume},
};
