//! Runs a batch of cases, and logs the calls that they made and the results that cannot be recomputed.

use rsilab_record::{Artifact, Body, Called, Callee, CaseResult, Cost, Failure, TimeOut};
use serde_json::json;

use crate::calls::RecordedCall;
use crate::error::Error;
use crate::journal::Journal;
use crate::workers::{CaseBatch, FinishedCase, WorkerSet};

pub struct BatchResult {
    /// In the order of the cases: fewer than were asked for if the allowance ran out.
    pub results: Vec<CaseResult>,
    /// Of the programs' calls to a model.
    pub models: Cost,
}

/// `last_attempt` labels an evaluator's crash in the log file.
pub fn run_cases(
    batch: &CaseBatch<'_>,
    last_attempt: u64,
    workers: &mut WorkerSet,
    journal: &mut Journal<'_>,
) -> Result<BatchResult, Error> {
    let mut results = Vec::with_capacity(batch.cases.len());
    let mut of_models = Cost::default();
    for FinishedCase { result, calls, models, .. } in workers.run_cases(batch)? {
        journal.log_calls(calls)?;
        of_models += models;
        results.push(result);
    }
    for output in workers.evaluator_output.drain(..).filter(|output| output.crashed) {
        journal.keep_evaluator_error(last_attempt, &output);
    }
    if !workers.dataset.is_pure() {
        results = record_results(batch, &results, journal)?;
    }
    for (result, number) in results.iter().zip(0..) {
        if result.outcome.as_ref().is_err_and(Failure::is_time_out) {
            journal.log(Body::TimedOut(TimeOut { attempt: batch.attempt, run: batch.key.run(number), calls: 0 }))?;
        }
    }
    Ok(BatchResult { results, models: of_models })
}

/// Returns the results as the record has them. A replay has just run the judge again, and first checks that they agree.
fn record_results(
    batch: &CaseBatch<'_>,
    fresh: &[CaseResult],
    journal: &mut Journal<'_>,
) -> Result<Vec<CaseResult>, Error> {
    let record = Artifact::new(batch.replies.load_or_store(batch.key, &fresh, "a judge's command")?);
    let recorded: Vec<CaseResult> = serde_json::from_slice(&record.bytes)?;
    if batch.replies.is_replay() {
        if let Some(difference) = disagreement(batch, &recorded, fresh) {
            return Err(Error::NotAsRecorded(difference));
        }
        for (before, now) in recorded.iter().zip(fresh) {
            journal.note_read_back(unchecked_parts(before), unchecked_parts(now));
        }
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
    let plan = batch.replies.plan;
    let tolerance = plan.analysis.replay_tolerance.unwrap_or(0.0);
    if recorded.len() != fresh.len() {
        return Some(format!(
            "the judge is recorded as scoring {} cases, and now scores {}",
            recorded.len(),
            fresh.len()
        ));
    }
    let agree = |(a, b): &(&CaseResult, &CaseResult)| match (&a.outcome, &b.outcome) {
        (Ok(before), Ok(now)) => (before - now).abs() <= tolerance && (tolerance > 0.0 || has_same_work(a, b)),
        (before, now) => before.is_err() && now.is_err(),
    };
    if let Some((before, now)) = recorded.iter().zip(fresh).find(|pair| !agree(pair)) {
        let (before, now) = (shown(before), shown(now));
        if before == now {
            return Some("the recorded queries or costs of a case are not those of its program".to_owned());
        }
        let hint = if tolerance > 0.0 {
            ""
        } else {
            ". With no `replay_tolerance` above 0, a judge that varies cannot be told from a forgery"
        };
        return Some(format!("the judge is recorded as giving {before}, and now gives {now}{hint}"));
    }
    // In a workspace, feedback is what the program returned. That depends only on recorded replies, so it must repeat.
    let repeats = |(a, b): (&CaseResult, &CaseResult)| a.feedback == b.feedback && a.tokens == b.tokens;
    let differs = plan.task.has_workspace && !recorded.iter().zip(fresh).all(repeats);
    differs.then(|| "the program's account of a task is not the recorded one".to_owned())
}

fn has_same_work(a: &CaseResult, b: &CaseResult) -> bool {
    (a.cost(), a.tokens, a.digest) == (b.cost(), b.tokens, b.digest)
}

/// What an honest judge may vary, such as a time in its feedback. Replay reads it back, and reports a difference.
fn unchecked_parts(result: &CaseResult) -> String {
    let CaseResult { feedback, queries, steps, .. } = result;
    let log = result.trace.iter().flat_map(|trace| &trace.log).collect::<Vec<_>>();
    json!({ "feedback": feedback, "log": log, "queries": queries, "steps": steps }).to_string()
}

fn shown(result: &CaseResult) -> String {
    match &result.outcome {
        Ok(score) => score.to_string(),
        Err(failure) => format!("a failure ({})", failure.message),
    }
}
