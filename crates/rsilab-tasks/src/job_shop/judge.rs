//! A query or an answer is a priority formula, and its outcome is the excess of the schedule that it gives.

use rsilab_ctx::{Choice, RunnerLink, Runtime};
use rsilab_job_shop::{Formula, Scheduler, Shop};
use rsilab_record::{CaseResult, Failure, Outcome};

use super::instance::Instance;
use crate::judge::{CaseJob, CaseSession, Judge, Score};
use crate::meter::run_program;

/// For the instance, its form in the scheduler, and a schedule.
pub const BYTES_PER_OPERATION: u64 = 128;

pub struct JobShopJudge<'d> {
    instances: &'d [Instance],
    /// Each is made when its instance first runs.
    shops: Vec<Option<Shop>>,
    scheduler: Scheduler,
    /// A program mostly gives one formula for all its cases.
    last_compiled: Option<(String, Formula)>,
}

struct Session<'j, 'd> {
    judge: &'j mut JobShopJudge<'d>,
    position: usize,
    queried: Vec<(Choice, f64)>,
}

impl<'d> JobShopJudge<'d> {
    pub fn new(instances: &'d [Instance]) -> Self {
        let shops = instances.iter().map(|_| None).collect();
        Self { instances, shops, scheduler: Scheduler::default(), last_compiled: None }
    }

    fn excess(&mut self, position: usize, choice: &Choice) -> Outcome<f64> {
        let Choice::Text(text) = choice else {
            return Err(Failure::error("a priority formula is a string, such as \"work_left - idle\""));
        };
        let (_, formula) = match &mut self.last_compiled {
            Some(last) if last.0 == *text => last,
            last => last.insert((text.clone(), Formula::compile(text).map_err(Failure::error)?)),
        };
        let instance = &self.instances[position];
        let shop = self.shops[position].get_or_insert_with(|| Shop::new(&instance.jobs));
        Ok(instance.excess(self.scheduler.makespan(shop, formula).map_err(Failure::error)?))
    }
}

impl Judge for JobShopJudge<'_> {
    fn run_case(&mut self, job: &CaseJob<'_>, runtime: &mut dyn Runtime, runner: &mut dyn RunnerLink) -> CaseResult {
        let mut session = Session { judge: self, position: job.position, queried: Vec::new() };
        run_program(&mut session, &[], job, runtime, runner)
    }
}

impl CaseSession for Session<'_, '_> {
    fn query(&mut self, choice: &Choice) -> Outcome<Option<f64>> {
        let excess = self.judge.excess(self.position, choice)?;
        self.queried.push((choice.clone(), excess));
        Ok(Some(excess))
    }

    fn score(&mut self, recommendation: &Choice) -> Outcome<Score> {
        Ok(match self.queried.iter().find(|(choice, _)| choice == recommendation) {
            Some((_, excess)) => Score { outcome: *excess, queried: true },
            None => Score { outcome: self.judge.excess(self.position, recommendation)?, queried: false },
        })
    }
}
