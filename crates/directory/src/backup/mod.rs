//! Reads a Kanidm backup as a stream, in whatever form it was kept.

mod decode;
mod decompress;
mod document;
mod foreign;
mod hashed;
mod inspect;
pub mod limits;
mod problem;
mod scanner;
mod sniff;

pub use self::{
    decode::unpack,
    document::Visit,
    inspect::{copy_json, visit_json},
};
pub use self::{
    decode::{Encoding, Form},
    decompress::Compression,
    document::{CarriedIdentity, Inspection},
    hashed::Hashed,
    inspect::{inspect, normalise},
    problem::Problem,
    sniff::{Sniffed, sniff},
};
