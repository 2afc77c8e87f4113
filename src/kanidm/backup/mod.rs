//! Reads a Kanidm backup as a stream, in whatever form it was kept.

mod decode;
mod decompress;
mod document;
pub mod entry;
mod foreign;
mod form;
mod hashed;
mod inspect;
mod inspection;
pub mod limits;
mod problem;
mod scanner;
mod sniff;

pub(crate) use self::{
    decode::unpack,
    document::Visit,
    inspect::{copy_json, visit_json},
};
pub use self::{
    form::{Compression, Encoding, Form},
    hashed::Hashed,
    inspect::{inspect, normalise},
    inspection::{CarriedIdentity, Inspection},
    problem::Problem,
    sniff::{Sniffed, sniff},
};
