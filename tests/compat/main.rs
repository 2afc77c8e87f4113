//! Code that was written against the library at 965e109 still compiles. The compiler is the test.
//!
//! The lists come from rustdoc's JSON for that commit. Never shorten them: keep the old name in `src/compat.rs`.
#![allow(deprecated, dead_code, unused_imports, clippy::type_complexity)]

mod members;
mod paths;
mod signatures;
