//! The one loop behind every arm, the ability test and branches.

use rsilab_record::{Body, Code, ContentId, Cost, Ending, NoteBody, Resource, Started};

use crate::Error;
use crate::arms::Rules;
use crate::broker::Site;
use crate::crew::Crew;
use crate::journal::Journal;
use crate::scoring::score;
use crate::state::State;

/// This many failed attempts in a row roll an improver back to its parent.
pub const MAX_CRASHES: u32 = 3;
/// The runner scores a developing lineage each time that it has used another such part of its budget.
const CHECKPOINTS: f64 = 4.0;

pub struct Lineage<'a, 'j> {
    pub site: Site<'a>,
    pub rules: Rules,
    /// The fixed optimiser of `external-tuning`.
    pub tuner: Option<Code>,
    pub budget: Cost,
    pub state: State,
    pub crew: &'a mut Crew,
    pub journal: &'a mut Journal<'j>,
}

impl Lineage<'_, '_> {
    /// Runs attempts until a resource is spent, and returns that resource. `advance` hears the share that is done.
    pub fn develop(
        &mut self,
        plan: ContentId,
        checkpoints: bool,
        advance: &mut dyn FnMut(f64) -> Result<(), Error>,
    ) -> Result<Resource, Error> {
        if self.journal.is_empty() {
            let system = self.state.system.clone();
            self.journal.keep_code(&system.program)?;
            self.journal.keep_code(&system.improver)?;
            let improver_hash = rsilab_sandbox::identity(&system.improver.files);
            self.record(Body::Started(Started { plan, system: system.ids(), improver_hash, budget: self.budget }))?;
        }
        loop {
            advance(self.share_spent())?;
            if let Some(resource) = self.state.spent.exhausts(&self.budget) {
                return Ok(resource);
            }
            let (cpu_before, checkpoint_before) = (self.crew.cpu, (self.share_spent() * CHECKPOINTS).floor());
            let cpu = self.attempt(None)?;
            let checkpoint = (self.share_spent() * CHECKPOINTS).floor();
            let system = self.state.system.ids();
            let moved = self.state.scored != (system.program, system.history);
            if checkpoints && moved && checkpoint > checkpoint_before && checkpoint < CHECKPOINTS {
                let repeats = self.site.plan.analysis.repeats.div_ceil(CHECKPOINTS as u32);
                let scoring =
                    score(&self.state.system, self.state.spent.attempts, repeats, &self.site, self.crew, self.journal)?;
                self.record(Body::Scored(scoring))?;
            }
            self.journal.note(NoteBody::Cpu {
                chain: self.journal.chain,
                system: cpu,
                audit: self.crew.cpu - cpu_before - cpu,
            });
            self.journal.commit()?;
        }
    }

    /// Scores the program that the lineage ends with, on the cases of `judges` or else on its own.
    pub fn end(mut self, exhausted: Resource, judges: Option<&mut Crew>) -> Result<(), Error> {
        let crew = judges.unwrap_or(self.crew);
        let (cpu_before, repeats) = (crew.cpu, self.site.plan.analysis.repeats);
        let scoring = score(&self.state.system, self.state.spent.attempts, repeats, &self.site, crew, self.journal)?;
        self.journal.note(NoteBody::Cpu { chain: self.journal.chain, system: 0.0, audit: crew.cpu - cpu_before });
        self.record(Body::Scored(scoring))?;
        self.record(Body::Ended(Ending { exhausted, system: self.state.system.ids(), spent: self.state.spent }))?;
        self.journal.commit()
    }

    pub fn record(&mut self, body: Body) -> Result<(), Error> {
        let body = self.journal.log(body)?;
        self.state.apply(&body, self.journal)
    }

    fn share_spent(&self) -> f64 {
        let share = |resource| self.state.spent.get(resource) as f64 / self.budget.get(resource).max(1) as f64;
        Resource::ALL.into_iter().map(share).fold(0.0, f64::max)
    }
}
