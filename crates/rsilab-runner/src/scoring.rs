//! The runner's own scoring of a program, with seeds that no improver can ask for and that all arms share.

use rsilab_record::{CaseFailure, ContentId, Cost, Scoring};

use crate::Error;
use crate::broker::Site;
use crate::clock::Timed;
use crate::crew::{Batch, Crew};
use crate::journal::Journal;
use crate::state::Live;

/// On every case of the crew's material.
pub fn score(
    system: &Live,
    after_attempt: u64,
    repeats: u32,
    site: &Site<'_>,
    crew: &mut Crew,
    journal: &mut Journal<'_>,
) -> Result<Scoring, Error> {
    let dataset = crew.dataset.clone();
    let cases = dataset.cases();
    let mut scoring = Scoring {
        after_attempt,
        program: system.program.id,
        history: system.history.id(),
        scores: vec![0.0; cases.len()],
        failures: Vec::new(),
        queries: ContentId::of(b""),
        audit_cost: Cost::default(),
    };
    for repeat in 0..repeats {
        let limit = |index: usize| {
            site.clock.for_case(|| Timed::Scoring { attempt: after_attempt, repeat, case: cases[index].id.clone() })
        };
        let (runs, tokens) = journal.run_batch(
            site.occasion(after_attempt, true),
            crew,
            Batch {
                program: &system.program,
                history: &system.history,
                cases: &(0..cases.len()).map(|index| (index, limit(index))).collect::<Vec<_>>(),
                seed: site.seed.numbered("score", repeat.into()),
                trace: false,
                allowance: Batch::UNLIMITED,
                patience: usize::MAX,
            },
        )?;
        scoring.audit_cost += tokens;
        for ((run, case), total) in runs.into_iter().zip(&cases).zip(&mut scoring.scores) {
            scoring.audit_cost += run.cost();
            scoring.queries = scoring.queries.then(run.digest);
            *total += run.outcome.unwrap_or_else(|failure| {
                scoring.failures.push((repeat, CaseFailure { case: case.id.clone(), failure }));
                site.plan.task.failure_score
            });
        }
    }
    scoring.scores.iter_mut().for_each(|total| *total /= f64::from(repeats));
    Ok(scoring)
}
