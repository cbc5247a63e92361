//! A recorded table. A query returns a measurement that was really made, or nothing.

use rsilab_ctx::{Choice, RunnerLink, Runtime};
use rsilab_record::{CaseResult, Failure, Features, Outcome, Random};
use serde_json::{Value, json};

use super::{Cell, Pool, PoolGroup};
use crate::judge::{CaseJob, CaseSession, Judge, Score};
use crate::meter::run_program;

pub struct PoolJudge<'d>(pub &'d Pool);

impl Judge for PoolJudge<'_> {
    fn run_case(&mut self, job: &CaseJob<'_>, runtime: &mut dyn Runtime, runner: &mut dyn RunnerLink) -> CaseResult {
        let Pool { candidates, groups } = self.0;
        let mut session = PoolSession::new(&groups[job.position], candidates, job.judge_random());
        run_program(&mut session, candidates, job, runtime, runner)
    }
}

struct PoolSession<'a> {
    catalogue: &'a [Features],
    slots: Vec<Slot<'a>>,
    offered: Vec<u32>,
}

struct Slot<'a> {
    cell: &'a Cell,
    /// Which repeat comes first. It is drawn up front, so that programs that query in different orders stay paired.
    first_repeat: usize,
    queries: usize,
}

impl<'a> PoolSession<'a> {
    fn new(group: &'a PoolGroup, catalogue: &'a [Features], mut random: Random) -> Self {
        let mut slots: Vec<_> = group.cells.iter().map(|cell| Slot { cell, first_repeat: 0, queries: 0 }).collect();
        random.shuffle(&mut slots);
        for slot in &mut slots {
            slot.first_repeat = random.below(slot.cell.1.len());
        }
        Self { catalogue, offered: slots.iter().map(|slot| slot.cell.0).collect(), slots }
    }

    fn slot(&mut self, choice: &Choice) -> Outcome<&mut Slot<'a>> {
        let count = self.slots.len();
        let Choice::Integer(index) = choice else {
            return Err(Failure::error("a pool takes a whole number: an index into ctx.candidates"));
        };
        let slot = usize::try_from(*index).ok().and_then(|index| self.slots.get_mut(index));
        slot.ok_or_else(|| Failure::error(format!("{index} is not an index into the {count} candidates")))
    }
}

impl CaseSession for PoolSession<'_> {
    fn offered(&self) -> &[u32] {
        &self.offered
    }

    fn describe(&self, choice: &Choice) -> Value {
        let Choice::Integer(index) = choice else { return json!({ "answer": choice.to_json() }) };
        let offered = usize::try_from(*index).ok().and_then(|index| self.offered.get(index));
        json!({ "index": index, "candidate": offered.and_then(|&at| self.catalogue.get(at as usize)) })
    }

    /// Asking again goes on to the next recorded repeat.
    fn query(&mut self, choice: &Choice) -> Outcome<Option<f64>> {
        let slot = self.slot(choice)?;
        let repeat = (slot.first_repeat + slot.queries).checked_rem(slot.cell.1.len());
        slot.queries += 1;
        Ok(repeat.map(|repeat| slot.cell.1[repeat]))
    }

    /// The mean of the repeats, so that a lucky measurement is not rewarded.
    fn score(&mut self, recommendation: &Choice) -> Outcome<Score> {
        let Slot { cell: Cell(_, repeats), queries, .. } = self.slot(recommendation)?;
        if repeats.is_empty() {
            return Err(Failure::error("the recommended candidate has no recorded outcome"));
        }
        Ok(Score { outcome: repeats.iter().sum::<f64>() / repeats.len() as f64, queried: *queries > 0 })
    }
}

#[cfg(test)]
mod tests {
    use rsilab_record::{Case, Seed};

    use super::*;

    #[test]
    fn queries_return_only_recorded_outcomes_and_scores_average_repeats() {
        let case = Case { id: "g".into(), family: "g".into(), features: Default::default() };
        let group = PoolGroup { case, cells: vec![Cell(0, vec![1.0, 2.0, 6.0]), Cell(1, vec![]), Cell(2, vec![9.0])] };
        let mut session = PoolSession::new(&group, &[], Seed::new(3).stream());
        let [repeated, missing, single] =
            [0, 1, 2].map(|cell| Choice::Integer(session.offered().iter().position(|&c| c == cell).unwrap() as i64));

        let mut seen = [0; 3].map(|_| session.query(&repeated).unwrap().unwrap());
        seen.sort_by(f64::total_cmp);
        assert_eq!(seen, [1.0, 2.0, 6.0]);
        assert_eq!(session.score(&repeated), Ok(Score { outcome: 3.0, queried: true }));
        assert_eq!(session.score(&single), Ok(Score { outcome: 9.0, queried: false }));
        assert_eq!(session.query(&missing), Ok(None));
        for bad in [missing, Choice::Integer(3), Choice::Integer(-1), Choice::Number(0.0)] {
            assert!(session.score(&bad).is_err(), "{bad:?}");
        }
    }
}
