//! Job-shop scheduling by a priority formula.

mod generate;
mod init;
mod instance;
mod judge;
mod load;

use std::rc::Rc;

use rsilab_input::{Error, files};
use rsilab_record::{Case, Leak};
use rsilab_sandbox::Launcher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::init::{Instances, JobShopRequest, Start};
use self::instance::Instance;
use crate::leakage::{Duplicate, Fingerprint, Text, equal_fingerprints};
use crate::{Dataset, Declaration, Defaults, Judge, Source, TaskKind};

/// How many times one attempt's share of an `auto` budget runs every development instance.
const PASSES_PER_ATTEMPT: u64 = 3;
const MIN_RUNS_PER_ATTEMPT: u64 = 160;

/// Job-shop instances. A program answers with a priority formula, and the judge builds the schedule.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobShopSource {
    /// JSON Lines, a file in the standard text format, or a folder of them.
    pub file: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobShop(Vec<Instance>);

impl TaskKind for JobShop {
    type Section = JobShopSource;

    fn name() -> &'static str {
        "job_shop"
    }

    fn load(section: JobShopSource, declaration: &Declaration<'_>) -> Result<Source, Error> {
        let path = files::inside(declaration.folder, &section.file, &declaration.node.place_of("file"))?;
        Ok(load::read(&path)?.source())
    }

    fn case(&self, position: usize) -> Option<&Case> {
        self.0.get(position).map(|instance| &instance.case)
    }

    fn cases_mut(&mut self) -> Vec<&mut Case> {
        self.0.iter_mut().map(|instance| &mut instance.case).collect()
    }

    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset {
        Dataset::new(Self(self.0.iter().filter(|instance| keep(&instance.case)).cloned().collect()))
    }

    fn judge(&self, _: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>> {
        Some(Box::new(judge::JobShopJudge::new(&self.0)))
    }

    fn is_pure(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.0.iter().map(Instance::fingerprint).collect()
    }

    fn duplicates<'a>(sides: &[&'a Self]) -> Vec<Duplicate<'a>> {
        equal_fingerprints(sides, Self::fingerprints, "they are the same instance")
    }

    /// Knowing a best makespan does not help a formula to reach it.
    fn leaks_in_start(&self, _: &[Text<'_>], _: &Dataset) -> Vec<Leak> {
        Vec::new()
    }

    fn defaults(&self) -> Defaults {
        let runs_per_attempt = MIN_RUNS_PER_ATTEMPT.max(PASSES_PER_ATTEMPT * self.0.len() as u64);
        Defaults { runs_per_attempt, ..Defaults::default() }
    }

    fn memory_bytes(&self) -> u64 {
        self.0.iter().map(|instance| judge::BYTES_PER_OPERATION * instance.operations() as u64).sum()
    }
}
