//! `ctx.evaluate`: a program on some cases, charged and receipted.

use rsilab_record::{
    Body, CallKey, CaseFailure, CaseResult, ContentId, Cost, FailureKind, Outcome, Receipt, Task, Trace,
};
use serde_json::{Value, json};

use super::account::Broker;
use super::call::EvaluateCall;
use crate::cases::{BatchResult, run_cases};
use crate::error::Error;
use crate::workers::CaseBatch;

/// A program that hangs would otherwise cost its whole time limit on every case.
const MAX_CONSECUTIVE_TIMEOUTS: usize = 3;

impl Broker<'_, '_> {
    pub fn evaluate(
        &mut self,
        call: &EvaluateCall,
        key: CallKey,
        depth: u32,
        ceiling: Cost,
    ) -> Result<Outcome<Value>, Error> {
        let context = self.context;
        let task = &context.plan.task;
        let attempt = self.attempt;
        let with_limit =
            |(id, number): (&String, u64)| (context.positions[id], context.time_limits.for_case(|| key.run(number)));
        let batch = CaseBatch {
            program: &call.program,
            runtime: &context.start.program.runtime,
            history: &call.history,
            cases: &call.cases.iter().zip(0..).map(with_limit).collect::<Vec<_>>(),
            seed: context.seed.numbered("evaluate", call.seed as u64),
            trace: call.trace || self.traces.is_some(),
            allowance: ceiling.less(self.spent),
            max_consecutive_timeouts: Some(MAX_CONSECUTIVE_TIMEOUTS),
            key,
            attempt: Some(attempt),
            replies: context.replies,
        };
        let BatchResult { results, models } = run_cases(&batch, attempt, self.workers, self.journal)?;
        // Tokens are charged in full, even past the ceiling, since they have been paid for.
        self.spent += models;
        let (cost, mut within_budget) = self.charge(results.iter().map(CaseResult::cost).sum(), ceiling);
        // A case that ran out of tokens says nothing of its program, so the improver gets no score.
        if let Some(Err(failure)) = results.last().map(|result| &result.outcome)
            && failure.kind == FailureKind::OverBudget
        {
            within_budget = Err(failure.clone());
        }

        let failed = |(case, result): (&String, &CaseResult)| {
            Some(CaseFailure { case: case.clone(), failure: result.outcome.as_ref().err()?.clone() })
        };
        let can_run_again = within_budget.is_ok() && call.history.id() == self.installed.history.id();
        let receipt = Receipt {
            attempt,
            depth,
            program: self.journal.keep_code(&call.program, &self.installed.program),
            history: call.history.id(),
            seed: call.seed,
            cases: call.cases.iter().take(results.len()).cloned().collect(),
            scores: results.iter().map(|result| *result.outcome.as_ref().unwrap_or(&task.failure_score)).collect(),
            failures: call.cases.iter().zip(&results).filter_map(failed).collect(),
            queries: results.iter().fold(ContentId::of(b""), |digest, result| digest.then(result.digest)),
            cost,
            key: (context.start.improver.runtime.has_own_loop() && can_run_again).then_some(key),
        };
        self.receipts_and_trials += 1;
        let Body::Evaluated(receipt) = self.journal.log(Body::Evaluated(receipt))? else {
            unreachable!("the journal returns an event of the kind that it was given");
        };

        if let Some(traces) = &mut self.traces {
            traces.push((self.journal.last_position(), visible_results(&receipt, &results, task, true)));
        }
        Ok(within_budget.map(|()| {
            let mean = receipt.scores.iter().sum::<f64>() / receipt.scores.len() as f64;
            let mut reply = json!({ "mean": task.direction.signed(mean) });
            reply["results"] = visible_results(&receipt, &results, task, call.trace);
            reply
        }))
    }
}

/// Scores and messages come from the receipt, so that a replayed improver is told what the recorded one was.
fn visible_results(receipt: &Receipt, results: &[CaseResult], task: &Task, with_traces: bool) -> Value {
    let mut failures = receipt.failures.iter();
    let mut visible = Vec::with_capacity(results.len());
    for ((case, &score), result) in receipt.cases.iter().zip(&receipt.scores).zip(results) {
        let failed = if result.outcome.is_err() { failures.next() } else { None };
        let error = failed.map(|failed| &failed.failure.message);
        let mut fields = json!({ "case": case, "score": task.direction.signed(score), "error": error });
        if let Some(feedback) = &result.feedback {
            fields["feedback"] = feedback.clone();
        }
        if with_traces && let Some(Trace { queries, recommendation, log }) = &result.trace {
            fields["queries"] = queries.clone().into();
            fields["recommendation"] = recommendation.clone();
            fields["log"] = log.clone().into();
        }
        visible.push(fields);
    }
    visible.into()
}
