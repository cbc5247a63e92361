//! Runs a batch of cases, and logs the calls that they made and the results that cannot be recomputed.

use rsilab_record::{Artifact, Called, Callee, CaseResult, Cost};

use crate::calls::RecordedCall;
use crate::error::Error;
use crate::journal::Journal;
use crate::workers::{CaseBatch, FinishedCase, WorkerPool};

pub struct BatchResult {
    /// In the order of the cases: fewer than were asked for if the allowance ran out.
    pub results: Vec<CaseResult>,
    /// Of the programs' calls to a model.
    pub tokens: Cost,
}

/// `last_attempt` places an evaluator's crash in the user's log.
pub fn run_cases(
    batch: &CaseBatch<'_>,
    last_attempt: u64,
    workers: &mut WorkerPool,
    journal: &mut Journal<'_>,
) -> Result<BatchResult, Error> {
    let mut results = Vec::with_capacity(batch.cases.len());
    let mut tokens = Cost::default();
    for FinishedCase { result, calls } in workers.run_cases(batch)? {
        journal.log_calls(calls)?;
        tokens += Cost { tokens: result.tokens, ..Cost::default() };
        results.push(result);
    }
    for output in workers.evaluator_output.drain(..).filter(|output| output.crashed) {
        journal.keep_evaluator_error(last_attempt, &output);
    }
    if !workers.dataset.is_pure() {
        results = record_results(batch, &results, journal)?;
    }
    Ok(BatchResult { results, tokens })
}

/// Returns the results as the record has them. A replay has just run the judge again, and first checks that they agree.
fn record_results(
    batch: &CaseBatch<'_>,
    fresh: &[CaseResult],
    journal: &mut Journal<'_>,
) -> Result<Vec<CaseResult>, Error> {
    let record = Artifact::new(batch.calls.stored_or(batch.key, &fresh, "a judge's command")?);
    let recorded: Vec<CaseResult> = serde_json::from_slice(&record.bytes)?;
    if batch.calls.is_replay()
        && let Some(difference) = disagreement(batch, &recorded, fresh)
    {
        return Err(Error::NotAsRecorded(difference));
    }
    let event = Called {
        attempt: batch.attempt,
        run: None,
        key: batch.key,
        callee: Callee::Judge,
        record: record.id,
        usage: None,
    };
    journal.log_calls(vec![RecordedCall { event, record }])?;
    Ok(recorded)
}

fn disagreement(batch: &CaseBatch<'_>, recorded: &[CaseResult], fresh: &[CaseResult]) -> Option<String> {
    let plan = batch.calls.plan;
    let tolerance = plan.analysis.replay_tolerance.unwrap_or(0.0);
    if recorded.len() != fresh.len() {
        return Some(format!(
            "the judge is recorded as scoring {} cases, and now scores {}",
            recorded.len(),
            fresh.len()
        ));
    }
    let agree = |(a, b): &(&CaseResult, &CaseResult)| match (&a.outcome, &b.outcome) {
        (Ok(before), Ok(now)) => (before - now).abs() <= tolerance && (tolerance > 0.0 || a.queries == b.queries),
        (before, now) => before.is_err() && now.is_err(),
    };
    if let Some((before, now)) = recorded.iter().zip(fresh).find(|pair| !agree(pair)) {
        let hint = match plan.analysis.replay_tolerance {
            Some(_) => "",
            None => ". With no `replay_tolerance` declared, a judge that varies cannot be told from a forgery",
        };
        return Some(format!("the judge is recorded as giving {}, and now gives {}{hint}", shown(before), shown(now)));
    }
    // In a workspace, feedback is what the program returned. That depends only on recorded replies, so it must repeat.
    let repeats = |(a, b): (&CaseResult, &CaseResult)| a.feedback == b.feedback && a.tokens == b.tokens;
    let differs = plan.task.has_workspace && !recorded.iter().zip(fresh).all(repeats);
    differs.then(|| "the program's account of a task is not the recorded one".to_owned())
}

fn shown(result: &CaseResult) -> String {
    match &result.outcome {
        Ok(score) => score.to_string(),
        Err(failure) => format!("a failure ({})", failure.message),
    }
}
