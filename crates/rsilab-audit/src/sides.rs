//! One side of a comparison, as the runs that it is made of.

use rsilab_record::{ArmName, Chain};

use crate::lineage::Lineage;
use crate::record::Record;

pub struct Runs<'a> {
    /// As the subject of a sentence.
    pub name: String,
    /// The rows of two sides are paired. In the ability test a row has a run for each workspace, and elsewhere one.
    rows: Vec<Vec<&'a Lineage<'a>>>,
}

impl<'a> Runs<'a> {
    pub fn new(record: &'a Record<'a>, name: &str, rows: impl Iterator<Item = Vec<Chain>>) -> Self {
        let lineages = |chains: Vec<Chain>| chains.iter().filter_map(|chain| record.lineages.get(chain)).collect();
        Self { name: name.to_owned(), rows: rows.map(lineages).collect() }
    }

    pub fn of_arm(record: &'a Record<'a>, arm: ArmName) -> Self {
        Self { name: arm.to_string(), rows: record.arm(arm).map(|(_, lineage)| vec![lineage]).collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Lineage<'a>> {
        self.rows.iter().flatten().copied()
    }

    pub fn by_row(&self, amount: impl Fn(&Lineage<'_>) -> f64) -> Vec<f64> {
        self.rows.iter().map(|row| row.iter().map(|lineage| amount(lineage)).sum()).collect()
    }

    pub fn total(&self, amount: impl Fn(&Lineage<'_>) -> f64) -> f64 {
        self.all().fold(0.0, |total, lineage| total + amount(lineage))
    }

    /// Whether at least half of them tried something other than what they started from.
    pub fn have_searched(&self) -> bool {
        2 * self.all().filter(|lineage| lineage.has_searched).count() >= self.all().count()
    }
}
