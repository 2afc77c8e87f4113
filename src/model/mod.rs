//! The plain values that every layer shares: names, reasons, and what is said about a backup.

mod backup;
mod changes;
mod defaults;
mod destination;
mod format;
mod location;
mod message;
mod names;
mod period;
pub mod quantity;
mod reason;
mod retention;
pub mod text;
mod zone;

pub use backup::*;
pub use changes::*;
pub use defaults::is_default;
pub use destination::*;
pub use format::Format;
pub use location::*;
pub use message::{Message, shell_word};
pub use names::*;
pub use period::Period;
pub use reason::*;
pub use retention::{Retention, Rotation};
pub use zone::Zone;
