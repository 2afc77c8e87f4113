//! Reads a Kanidm backup as a stream, in whatever form it was kept.

mod decode;
mod decompress;
mod document;
mod foreign;
mod inspect;
pub mod limits;
mod problem;
mod scanner;
mod sniff;

pub use self::{
    decode::{Encoding, Form, unpack},
    decompress::Compression,
    document::{CarriedIdentity, Inspection, Visit},
    inspect::{Hashed, copy_json, inspect, normalise, sift_json, visit_json},
    problem::Problem,
    sniff::{Sniffed, sniff},
};
