//! A study in forms that other tools read. Each function returns how many records it wrote.

mod cell;
mod formats;
mod redaction;
mod runs;
mod tables;
mod training;
mod withheld;

use std::io::Write;

pub use self::formats::{csv, parquet};
pub use self::runs::runs;
pub use self::tables::Table;
pub use self::training::training;
pub use self::withheld::{unopened, withheld_bundle};
use crate::Error;

/// The version of each exported format.
const FORMAT_VERSION: u32 = 1;

fn write_line(out: &mut dyn Write, record: &serde_json::Value) -> Result<(), Error> {
    serde_json::to_writer(&mut *out, record)?;
    Ok(out.write_all(b"\n")?)
}
