//! The format of a Kaniop backup repository.

mod encryption;
mod manifest;

pub use self::{
    encryption::{Decrypted, Envelope},
    manifest::Manifest,
};
