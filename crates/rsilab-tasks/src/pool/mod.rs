//! Recorded tables of experiments.

mod dataset;
mod init;
mod judge;
mod leakage;
mod load;
mod reference;
mod section;

use std::ops::RangeInclusive;
use std::rc::Rc;

use rsilab_input::Error;
use rsilab_record::{Case, Features, Leak};
use rsilab_sandbox::Launcher;

pub use self::dataset::{Cell, Pool, PoolGroup};
pub use self::init::PoolRequest;
pub use self::section::Cleaning;
use self::section::PoolSource;
use crate::leakage::{Duplicate, Fingerprint, Listed, Match, Text};
use crate::{Dataset, Declaration, Defaults, Judge, ReferenceMethod, Source, TaskKind};

const QUERIES_PER_CASE: u64 = 5;
const STEPS_PER_CANDIDATE: u64 = 50;

impl TaskKind for Pool {
    type Section = PoolSource;

    fn name() -> &'static str {
        "pool"
    }

    fn load(section: PoolSource, declaration: &Declaration<'_>) -> Result<Source, Error> {
        load::read(&declaration.table_path(&section.table)?, &section)
    }

    fn case(&self, position: usize) -> Option<&Case> {
        self.groups.get(position).map(|group| &group.case)
    }

    fn cases_mut(&mut self) -> Vec<&mut Case> {
        self.groups.iter_mut().map(|group| &mut group.case).collect()
    }

    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset {
        let groups = self.groups.iter().filter(|group| keep(&group.case)).cloned().collect();
        Dataset::new(Self::without_unused_candidates(&self.candidates, groups))
    }

    fn judge(&self, _: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>> {
        Some(Box::new(judge::PoolJudge(self)))
    }

    fn is_pure(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        leakage::fingerprints(self)
    }

    fn partial_fingerprints(&self) -> Vec<Vec<Fingerprint>> {
        leakage::samples(self)
    }

    fn leaks_in_start(&self, texts: &[Text<'_>], development: &Dataset) -> Vec<Leak> {
        development.downcast().map_or_else(Vec::new, |development| leakage::in_start(texts, development, self))
    }

    fn same_data(a: &Listed<'_>, b: &Listed<'_>) -> Vec<Match> {
        leakage::same_data(a, b)
    }

    fn duplicates<'a>(sides: &[&'a Self]) -> Vec<Duplicate<'a>> {
        leakage::copies(sides)
    }

    fn defaults(&self) -> Defaults {
        let usual = Defaults::for_cases(self.groups.len());
        Defaults {
            arms: Defaults::ARMS_WITH_REFERENCE,
            queries_per_case: QUERIES_PER_CASE,
            repeats: 4,
            base_steps: usual.base_steps + STEPS_PER_CANDIDATE * self.max_candidates(),
            ..usual
        }
    }

    fn reference_method() -> Option<Box<dyn ReferenceMethod>> {
        Some(Box::new(reference::BayesianOptimisation::default()))
    }

    fn memory_bytes(&self) -> u64 {
        let cells: usize = self.groups.iter().map(|group| group.cells.len()).sum();
        (128 * cells + 2048 * self.candidates.len()) as u64
    }

    fn candidates(&self, position: usize) -> Vec<&Features> {
        let cells = self.groups.get(position).into_iter().flat_map(|group| &group.cells);
        cells.filter_map(|cell| self.candidates.get(cell.0 as usize)).collect()
    }

    fn outcome_range(&self) -> Option<RangeInclusive<f64>> {
        Some(self.outcomes().reduce(f64::min)?..=self.outcomes().reduce(f64::max)?)
    }
}
