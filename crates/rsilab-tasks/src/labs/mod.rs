//! Low-autocorrelation binary sequences.

mod dataset;
mod init;
mod judge;
mod reference;

use std::rc::Rc;

use rsilab_input::Error;
use rsilab_record::{Case, Leak};
use rsilab_sandbox::Launcher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::dataset::{Labs, LabsLength};
pub use self::init::LabsRequest;
use crate::leakage::{Fingerprint, Text, hash};
use crate::{Dataset, Declaration, Defaults, Judge, ReferenceMethod, Source, TaskKind};

const MIN_LENGTH: u32 = 3;
/// Ids have three digits, so that they sort by length.
const MAX_LENGTH: u32 = 999;
const QUERIES_PER_CASE: u64 = 6000;

/// Low-autocorrelation binary sequences, whose energy the judge computes.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LabsSource {
    /// Each length is a group and a family, named like N023.
    #[schemars(inner(range(min = MIN_LENGTH, max = MAX_LENGTH)))]
    pub lengths: Vec<u32>,
}

impl TaskKind for Labs {
    type Section = LabsSource;

    fn name() -> &'static str {
        "labs"
    }

    fn load(section: LabsSource, _: &Declaration<'_>) -> Result<Source, Error> {
        Ok(dataset::source(&section.lengths))
    }

    fn case(&self, position: usize) -> Option<&Case> {
        self.0.get(position).map(|length| &length.case)
    }

    fn cases_mut(&mut self) -> Vec<&mut Case> {
        self.0.iter_mut().map(|length| &mut length.case).collect()
    }

    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset {
        Dataset::new(Self(self.0.iter().filter(|length| keep(&length.case)).cloned().collect()))
    }

    fn judge(&self, _: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>> {
        Some(Box::new(judge::LabsJudge(&self.0)))
    }

    fn is_pure(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.0.iter().map(|case| vec![hash(format!("LABS {}", case.length).as_bytes())]).collect()
    }

    /// Anyone can compute an energy, so there is nothing to give away.
    fn leaks_in_start(&self, _: &[Text<'_>], _: &Dataset) -> Vec<Leak> {
        Vec::new()
    }

    fn defaults(&self) -> Defaults {
        Defaults {
            arms: Defaults::ARMS_WITH_REFERENCE,
            queries_per_case: QUERIES_PER_CASE,
            repeats: 12,
            steps_per_query: 0,
            runs_per_attempt: 96,
            // Both sides then span the same range of lengths.
            splits_in_order: true,
            ..Defaults::default()
        }
    }

    fn reference_method() -> Option<Box<dyn ReferenceMethod>> {
        Some(Box::new(reference::SelfAvoidingWalk))
    }
}
