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
    document::{CarriedIdentity, Inspection, Visit, sift_json},
    inspect::{Hashed, copy_json, inspect, normalise, visit_json},
    problem::Problem,
    sniff::{Sniffed, sniff},
};

type Result<T, E = Problem> = std::result::Result<T, E>;
