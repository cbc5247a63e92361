//! `ctx.evaluate`: a program on some cases, charged and receipted.

use rsilab_record::{Body, CaseFailure, Code, ContentId, Cost, DeniedAccess, Failure, History, Receipt};
use rsilab_sandbox::Evaluate;
use serde_json::{Value, json};

use super::{Broker, Denial, Frame, Site, exact};
use crate::Error;
use crate::clock::Timed;
use crate::crew::Batch;
use crate::install::outside_blocks;
use crate::probe::gist;
use crate::worker::protocol::{CaseRun, Trace};

/// A program that hangs would otherwise cost its whole time limit on every case.
const PATIENCE: usize = 3;

pub struct Evaluation {
    pub program: Code,
    pub history: History,
    pub cases: Vec<String>,
    pub seed: i64,
    pub trace: bool,
}

impl Evaluation {
    pub fn new(request: Evaluate, frame: &Frame<'_>, site: &Site<'_>) -> Result<Self, Denial> {
        if let Some(place) = outside_blocks(&site.initial.files, &request.program) {
            return Err(Denial::Protected(DeniedAccess::Edit(place)));
        }
        Ok(Self {
            cases: frame.permitted(request.cases, site)?,
            program: frame.code(request.program)?,
            history: frame.history(request.history, site)?,
            seed: exact(request.seed)?,
            trace: request.trace,
        })
    }

    pub fn summary(&self) -> Value {
        json!(["evaluate", gist(&self.program), self.history.id(), self.cases, self.seed])
    }
}

impl Broker<'_, '_> {
    pub(super) fn evaluate(
        &mut self,
        call: &Evaluation,
        depth: u32,
        ceiling: Cost,
    ) -> Result<Result<Value, Failure>, Error> {
        let (site, attempt, program) = (self.site, self.attempt, call.program.id);
        let limited = |id: &String| {
            (
                site.positions[id],
                site.clock.for_case(|| Timed::Case { attempt, program, seed: call.seed, case: id.clone() }),
            )
        };
        let (runs, tokens) = self.journal.run_batch(
            self.occasion(),
            self.crew,
            Batch {
                program: &call.program,
                history: &call.history,
                cases: &call.cases.iter().map(limited).collect::<Vec<_>>(),
                seed: site.seed.numbered("evaluate", call.seed as u64),
                trace: call.trace || self.traces.is_some(),
                allowance: ceiling.less(self.spent),
                patience: PATIENCE,
            },
        )?;
        self.spent += tokens;
        let (cost, within_budget) =
            self.charge(runs.iter().map(CaseRun::cost).fold(Cost::default(), |a, b| a + b), ceiling);

        let task = &site.plan.task;
        let scores: Vec<f64> = runs.iter().map(|run| *run.outcome.as_ref().unwrap_or(&task.failure_score)).collect();
        let failed = |(case, run): (&String, &CaseRun)| {
            run.outcome.as_ref().err().map(|failure| CaseFailure { case: case.clone(), failure: failure.clone() })
        };
        self.calls += 1;
        self.journal.keep_code(&call.program)?;
        self.journal.log(Body::Evaluated(Receipt {
            attempt,
            depth,
            program,
            history: call.history.id(),
            seed: call.seed,
            cases: call.cases[..runs.len()].into(),
            scores: scores.clone(),
            failures: call.cases.iter().zip(&runs).filter_map(failed).collect(),
            queries: runs.iter().fold(ContentId::of(b""), |digest, run| digest.then(run.digest)),
            cost,
        }))?;

        let results = |traced: bool| {
            let result = |((case, run), &score): ((&String, &CaseRun), &f64)| {
                let error = run.outcome.as_ref().err().map(|failure| &failure.message);
                let mut result = json!({ "case": case, "score": task.direction.signed(score), "error": error });
                if let Some(feedback) = &run.feedback {
                    result["feedback"] = feedback.clone();
                }
                if let Some(Trace { queries, recommendation, log }) = run.trace.as_ref().filter(|_| traced) {
                    result["queries"] = queries.clone().into();
                    result["recommendation"] = recommendation.clone();
                    result["log"] = log.clone().into();
                }
                result
            };
            Value::Array(call.cases.iter().zip(&runs).zip(&scores).map(result).collect())
        };
        if let Some(traces) = &mut self.traces {
            traces.push(results(true));
        }
        Ok(within_budget.map(|()| {
            let mut reply = json!({ "mean": task.direction.signed(scores.iter().sum::<f64>() / scores.len() as f64) });
            reply["results"] = results(call.trace);
            reply
        }))
    }
}
