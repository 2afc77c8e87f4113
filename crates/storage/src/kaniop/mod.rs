//! The format of a Kaniop backup repository.

mod encryption;
pub(super) mod layout;
mod manifest;

pub use self::{
    encryption::{Decrypted, Envelope},
    manifest::Manifest,
};
