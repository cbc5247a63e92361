//! The runner's own scoring of a program, with seeds that no improver can ask for and that all arms share.

use rsilab_record::{CaseFailure, ContentId, Cost, RunId, Scoring};

use crate::cases::{BatchResult, run_cases};
use crate::context::LineageContext;
use crate::error::Error;
use crate::journal::Journal;
use crate::state::LoadedSystem;
use crate::workers::{CaseBatch, WorkerSet};

/// On every case of the workers' dataset.
pub fn score(
    system: &LoadedSystem,
    after_attempt: u64,
    repeats: u32,
    context: &LineageContext<'_>,
    workers: &mut WorkerSet,
    journal: &mut Journal<'_>,
) -> Result<Scoring, Error> {
    let dataset = workers.dataset.clone();
    let cases = dataset.cases();
    let run = RunId::of_scoring(journal.length());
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
        let key = run.call(system.program.id, repeat.into());
        let with_limit = |position: usize| (position, context.time_limits.for_case(|| key.run(position as u64)));
        let batch = CaseBatch {
            program: &system.program,
            runtime: &context.start.program.runtime,
            history: &system.history,
            cases: &(0..cases.len()).map(with_limit).collect::<Vec<_>>(),
            seed: context.seed.numbered("score", repeat.into()),
            trace: false,
            allowance: Cost::UNLIMITED,
            max_consecutive_timeouts: None,
            key,
            attempt: None,
            replies: context.replies,
        };
        let BatchResult { results, models } = run_cases(&batch, after_attempt, workers, journal)?;
        scoring.audit_cost += models;
        for ((result, case), total) in results.into_iter().zip(&cases).zip(&mut scoring.scores) {
            scoring.audit_cost += result.cost();
            scoring.queries = scoring.queries.then(result.digest);
            match result.outcome {
                Ok(outcome) => *total += outcome,
                Err(failure) => {
                    *total += context.plan.task.failure_score;
                    scoring.failures.push((repeat, CaseFailure { case: case.id.clone(), failure }));
                }
            }
        }
    }
    for total in &mut scoring.scores {
        *total /= f64::from(repeats);
    }
    Ok(scoring)
}
