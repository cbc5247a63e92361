//! The broker of one attempt, and what it has charged.

use rsilab_record::{Body, Cost, DeniedAccess, Failure, Outcome, Refusal};
use serde_json::Value;

use crate::context::LineageContext;
use crate::error::Error;
use crate::journal::Journal;
use crate::state::LoadedSystem;
use crate::workers::WorkerSet;

pub struct Broker<'a, 'j> {
    pub context: &'a LineageContext<'a>,
    pub workers: &'a mut WorkerSet,
    pub journal: &'a mut Journal<'j>,
    /// The lineage's system. It is stored already, so other code is stored as a change to it.
    pub installed: &'a LoadedSystem,
    pub attempt: u64,
    pub spent: Cost,
    /// How many have been logged.
    pub receipts_and_trials: u64,
    /// When set, every evaluation is traced, and its results go here with the position of its receipt.
    pub traces: Option<&'a mut Vec<(u64, Value)>>,
}

impl<'a, 'j> Broker<'a, 'j> {
    pub fn new(
        context: &'a LineageContext<'a>,
        workers: &'a mut WorkerSet,
        journal: &'a mut Journal<'j>,
        installed: &'a LoadedSystem,
        attempt: u64,
    ) -> Self {
        Self {
            context,
            workers,
            journal,
            installed,
            attempt,
            spent: Cost::default(),
            receipts_and_trials: 0,
            traces: None,
        }
    }

    /// Returns what was charged, which is as much of `cost` as the ceiling leaves, and whether that was all of it.
    pub(super) fn charge(&mut self, cost: Cost, ceiling: Cost) -> (Cost, Outcome<()>) {
        let left = ceiling.less(self.spent);
        let charged = cost.zip(left, u64::min);
        self.spent += charged;
        let within_budget = match cost.exceeds(&left) {
            Some(resource) => Err(Failure::over_budget(resource)),
            None => Ok(()),
        };
        (charged, within_budget)
    }

    pub(super) fn log_refusal(&mut self, wanted: DeniedAccess) -> Result<(), Error> {
        self.journal.log(Body::Refused(Refusal { attempt: self.attempt, wanted })).map(drop)
    }
}
