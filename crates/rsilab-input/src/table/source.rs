//! The keys by which a scenario names a table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Decimal;
use crate::key;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TableSource {
    /// The data, relative to this file.
    pub file: String,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// The row that names the columns; 0 if none does.
    #[schemars(range(max = 1000), transform = key::or_auto)]
    pub header_row: Option<u32>,
    /// The decimal mark: point or comma.
    #[schemars(transform = key::or_auto)]
    pub decimal: Option<Decimal>,
}
