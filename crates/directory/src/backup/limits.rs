//! Bounds on a backup, far above real use. `docs/sources.md` states them.

use bytesize::MIB;

/// The JSON, once decompressed. 200,000 people take about 370 MiB.
pub const PLAIN_BYTES: u64 = 8192 * MIB;
pub const ENTRIES: u32 = 2_000_000;
/// One entry is held in memory at a time. A group takes 39 bytes a member.
pub const ENTRY_BYTES: u64 = 32 * MIB;
/// Any other value, and any run of blank space.
pub const FIELD_BYTES: u64 = MIB;
/// Brackets inside one entry. Kanidm's own parser stops at 128, and its entries use about 15.
pub const NESTING: usize = 100;
/// Fields beside `entries`. Kanidm writes 6.
pub const FIELDS: usize = 64;
pub const COMPRESSION_LAYERS: usize = 3;
/// What `zstd --ultra -20` uses. The decoder holds this much.
pub const ZSTD_WINDOW_BYTES: u64 = 32 * MIB;
