//! The changes that a journal stores, and the state that they lead to.
//!
//! A [`Change`](crate::Change) is made anew on other data, with a new change ID. A [`Patch`] is a fact of the past, so it
//! keeps Kanidm's own change IDs and stored values.

mod patch;
mod replay;

pub use self::{
    patch::{Difference, Patch},
    replay::{Moment, Overlay, Writer},
};
