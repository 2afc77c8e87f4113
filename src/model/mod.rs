//! The plain values that every layer shares: names, reasons, and what is said about a backup.

mod backup;
mod changes;
mod defaults;
mod location;
mod message;
mod names;
mod period;
pub mod quantity;
mod reason;
pub mod text;

pub use backup::*;
pub use changes::*;
pub use defaults::is_default;
pub use location::*;
pub use message::{Message, shell_word};
pub use names::*;
pub use period::Period;
pub use reason::*;
