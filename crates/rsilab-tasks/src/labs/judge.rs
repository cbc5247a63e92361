//! Low-autocorrelation binary sequences: a query is an energy, and the score is the merit factor, recomputed here.

use rsilab_ctx::{Choice, RunnerLink, Runtime};
use rsilab_labs::{Walker, energy, merit_factor};
use rsilab_record::{CaseResult, Failure, Outcome};
use serde_json::{Value, json};

use super::LabsLength;
use crate::judge::{CaseJob, CaseSession, Judge, Score};
use crate::meter::run_program;

/// Up to this many flips, updating the walker is cheaper than starting it again.
const FEW_FLIPS: usize = 8;

pub struct LabsJudge<'d>(pub &'d [LabsLength]);

impl Judge for LabsJudge<'_> {
    fn run_case(&mut self, job: &CaseJob<'_>, runtime: &mut dyn Runtime, runner: &mut dyn RunnerLink) -> CaseResult {
        let mut session = LabsSession::new(self.0[job.position].length as usize);
        run_program(&mut session, &[], job, runtime, runner)
    }
}

struct LabsSession {
    length: usize,
    walker: Option<Walker>,
    energies: Vec<u64>,
    /// Sequences end to end: those queried, and those whose neighbours were.
    queried: Vec<i8>,
    surrounded: Vec<i8>,
}

impl LabsSession {
    fn new(length: usize) -> Self {
        Self { length, walker: None, energies: Vec::new(), queried: Vec::new(), surrounded: Vec::new() }
    }

    fn signs<'c>(&self, choice: &'c Choice) -> Outcome<&'c [i8]> {
        match choice {
            Choice::Signs(signs)
                if signs.len() == self.length && (2..=rsilab_labs::MAX_LENGTH).contains(&self.length) =>
            {
                Ok(signs)
            }
            _ => Err(Failure::error(format!("a sequence here is a list of {} values, each 1 or -1", self.length))),
        }
    }
}

fn distance(a: &[i8], b: &[i8]) -> usize {
    a.iter().zip(b).filter(|(a, b)| a != b).count()
}

impl CaseSession for LabsSession {
    fn query(&mut self, choice: &Choice) -> Outcome<Option<f64>> {
        let signs = self.signs(choice)?;
        self.queried.extend(signs);
        Ok(Some(energy(signs) as f64))
    }

    fn neighbours(&mut self, choice: &Choice) -> Outcome<&[u64]> {
        let signs = self.signs(choice)?;
        self.surrounded.extend(signs);
        let walker = self.walker.get_or_insert_with(|| Walker::new(signs));
        if distance(walker.signs(), signs) > FEW_FLIPS {
            walker.reset(signs);
        }
        while let Some(position) = walker.signs().iter().zip(signs).position(|(a, b)| a != b) {
            walker.flip(position);
        }
        walker.neighbours(&mut self.energies);
        Ok(&self.energies)
    }

    fn describe(&self, choice: &Choice) -> Value {
        match choice {
            Choice::Signs(signs) => json!({ "sequence": signs }),
            other => json!({ "answer": other.to_json() }),
        }
    }

    fn score(&mut self, recommendation: &Choice) -> Outcome<Score> {
        let signs = self.signs(recommendation)?;
        let at = |seen: &[i8], flips| seen.chunks(self.length).any(|other| distance(other, signs) == flips);
        let queried = at(&self.queried, 0) || at(&self.surrounded, 1);
        Ok(Score { outcome: merit_factor(self.length, energy(signs)), queried })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BARKER: [i8; 13] = [1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1];

    #[test]
    fn neighbours_match_single_queries_and_count_as_queried() {
        let mut session = LabsSession::new(13);
        let mut near = BARKER.to_vec();
        near[4] = -1;
        assert_eq!(session.score(&Choice::Signs(BARKER.into())), Ok(Score { outcome: 169.0 / 12.0, queried: false }));
        session.neighbours(&Choice::Signs(vec![-1; 13])).unwrap();
        assert_eq!(session.neighbours(&Choice::Signs(near)).unwrap()[4], 6);
        assert!(session.score(&Choice::Signs(BARKER.into())).unwrap().queried);
        assert_eq!(session.query(&Choice::Signs(BARKER.into())), Ok(Some(6.0)));
        assert!(session.score(&Choice::Signs(vec![1; 12])).is_err());
    }
}
