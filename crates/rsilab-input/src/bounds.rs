//! The largest input that is read. Anything larger is refused before it costs time or memory.

pub const MEGABYTE: u64 = 1 << 20;

pub const TABLE_BYTES: u64 = 1024 * MEGABYTE;
pub const WORKBOOK_BYTES: u64 = 128 * MEGABYTE;
pub const ROWS: usize = 5_000_000;
pub const CELLS: usize = 100_000_000;
/// Sums of squares of outcomes stay finite below this.
pub const MAGNITUDE: f64 = 1e100;

/// One YAML or JSON file, or one line of JSON Lines.
pub const DOCUMENT_BYTES: u64 = 64 * MEGABYTE;
pub const DEPTH: usize = 64;
/// What YAML aliases may add to a file, in bytes of memory.
pub const ALIAS_BYTES: usize = 32 << 20;

/// One source file of a task that is imported.
pub const CODE_BYTES: u64 = MEGABYTE;
/// The files of one program, improver or evaluator.
pub const FILES: usize = 10_000;
/// The evaluators' files of all cases together.
pub const EVALUATOR_BYTES: u64 = 64 * MEGABYTE;
/// A limit on memory or history that a scenario sets.
pub const LIMIT_MEGABYTES: u64 = 1 << 20;
pub const RETRIES: u64 = 100;
pub const LINEAGES: u64 = 100_000;
pub const ATTEMPTS: u64 = 1_000_000;
pub const QUERIES_PER_CASE: u64 = 1_000_000_000;

/// Faults past this many are counted and not listed.
pub const LISTED_FAULTS: usize = 200;
