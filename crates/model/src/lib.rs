//! The plain values that every layer shares: names, reasons, and what is said about a backup.

mod backup;
mod changes;
pub mod clock;
mod defaults;
mod destination;
mod diff;
mod format;
mod history;
pub mod lines;
mod location;
mod message;
mod names;
mod period;

mod reason;
mod retention;
mod selection;
pub mod text;
mod zone;

pub use backup::*;
pub use changes::*;
pub use defaults::is_default;
pub use destination::*;
pub use diff::*;
pub use format::Format;
pub use history::*;
pub use location::*;
pub use message::{Message, shell_word};
pub use names::*;
pub use period::Period;
pub use reason::*;
pub use retention::{Pin, Retention, Rotation, Rule};
pub use selection::*;
pub use zone::Zone;
