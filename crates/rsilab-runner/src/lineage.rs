//! A chain that runs attempts: a lineage of an arm, or one side of the ability test or of a branch.

use rsilab_record::{Body, Code, Cost, Resource, Tuning};

use crate::context::LineageContext;
use crate::error::Error;
use crate::install::Rules;
use crate::journal::Journal;
use crate::state::State;
use crate::workers::WorkerSet;

pub struct Lineage<'a, 'j> {
    pub context: LineageContext<'a>,
    pub rules: Rules<'a>,
    /// The arm's fixed optimiser, with its code.
    pub tuning: Option<(&'a Tuning, Code)>,
    /// Whether its arm is a program alone.
    pub is_fixed: bool,
    pub budget: Cost,
    /// What the chains spent that it may not outspend.
    pub peers: Vec<Cost>,
    pub state: State,
    pub workers: &'a mut WorkerSet,
    pub journal: &'a mut Journal<'j>,
}

impl Lineage<'_, '_> {
    pub fn exhausted(&self) -> Option<Resource> {
        self.state.spent.exhausts(&self.budget).or_else(|| self.state.spent.outspends(&self.peers))
    }

    /// Whether it makes no further attempt.
    pub fn is_over(&self) -> bool {
        self.is_fixed || self.exhausted().is_some() || self.state.idleness.ends_lineage()
    }

    /// Logs an event, and brings the state up to date with it.
    pub fn record(&mut self, body: Body) -> Result<(), Error> {
        let body = self.journal.log(body)?;
        self.state.apply(&body, self.journal)
    }
}
