//! `ctx.trial`: a candidate improver, frozen, on a scratch copy of the system. It is never an installation.

use rsilab_record::{Body, Cost, DeniedAccess, Failure, FailureKind, Trial};
use rsilab_sandbox::{Allowance, TrialRequest};
use serde_json::{Value, json};

use super::evaluate::Evaluation;
use super::{Broker, Denial, Frame, Site, exact, misuse};
use crate::Error;
use crate::arms::Rules;
use crate::install::{Verdict, decide, installed, outside_blocks};
use crate::lineage::MAX_CRASHES;
use crate::probe::gist;
use crate::state::Live;

const MAX_DEPTH: u32 = 3;
const MAX_ATTEMPTS: u64 = 1000;
/// For a budget that does not say, so that an improver that spends nothing still ends.
const DEFAULT_ATTEMPTS: u64 = 10;

pub struct Experiment {
    system: Live,
    budget: Allowance,
    cases: Vec<String>,
    score_cases: Vec<String>,
    seed: i64,
}

impl Experiment {
    pub fn new(request: TrialRequest, frame: &Frame<'_>, site: &Site<'_>) -> Result<Self, Denial> {
        let cases = frame.permitted(request.cases, site)?;
        let score_cases = frame.permitted(request.score_cases.or_else(|| Some(cases.clone())), site)?;
        if frame.depth >= MAX_DEPTH || request.budget.attempts > Some(MAX_ATTEMPTS) {
            return Err(misuse(&format!("trials may nest {MAX_DEPTH} deep, and have {MAX_ATTEMPTS} attempts each")));
        }
        if let Some(place) = request.program.as_ref().and_then(|files| outside_blocks(&site.initial.files, files)) {
            return Err(Denial::Protected(DeniedAccess::Edit(place)));
        }
        let system = Live {
            program: request.program.map_or_else(|| Ok(frame.system.program.clone()), |files| frame.code(files))?,
            improver: frame.code(request.improver)?,
            history: frame.history(request.history, site)?,
        };
        Ok(Self { system, budget: request.budget, cases, score_cases, seed: exact(request.seed)? })
    }

    pub fn summary(&self) -> Value {
        json!([
            "trial",
            gist(&self.system.program),
            gist(&self.system.improver),
            self.system.history.id(),
            self.budget,
            self.cases,
            self.score_cases,
            self.seed
        ])
    }
}

impl Broker<'_, '_> {
    pub(super) fn trial(&mut self, call: Experiment, caller: &Frame<'_>) -> Result<Result<Value, Failure>, Error> {
        let Experiment { mut system, budget, cases, score_cases, seed } = call;
        let (improver, start, left) = (system.improver.clone(), self.spent, caller.ceiling.less(self.spent));
        let budget = Cost {
            queries: budget.queries.unwrap_or(u64::MAX).min(left.queries),
            steps: budget.steps.unwrap_or(u64::MAX).min(left.steps),
            tokens: budget.tokens.unwrap_or(u64::MAX).min(left.tokens),
            attempts: budget.attempts.unwrap_or(DEFAULT_ATTEMPTS),
        };
        let (mut attempts, mut own_steps, mut crashes, mut failure) = (0, 0, 0, None::<Failure>);
        while crashes < MAX_CRASHES && (Cost { attempts, ..self.spent.less(start) }).exhausts(&budget).is_none() {
            attempts += 1;
            let frame = Frame {
                acting: &improver,
                system: &system,
                editable: Rules::FROZEN.editable,
                cases: &cases,
                number: attempts,
                seed: self.site.seed.numbered("trial", seed as u64).numbered("attempt", attempts),
                depth: caller.depth + 1,
                ceiling: start + budget,
                attempts_left: budget.attempts - attempts + 1,
            };
            let run = self.call(&frame, None)?;
            own_steps += run.steps;
            crashes = if run.result.is_err() { crashes + 1 } else { 0 };
            let fault = match run.result {
                Err(spent) if spent.kind == FailureKind::OverBudget => break,
                Err(fault) => Some(fault),
                Ok(answer) => match decide(&answer, &system, Rules::FROZEN, self.site.plan, self.crew)? {
                    (candidate, Verdict::Install { parts, .. }) => {
                        system = installed(&system, &candidate, &parts);
                        None
                    }
                    (_, Verdict::Unchanged) => None,
                    (_, Verdict::Invalid { reason, immutable }) => {
                        immutable.map(|name| self.refuse(DeniedAccess::Edit(name))).transpose()?;
                        Some(Failure::new(FailureKind::Error, reason))
                    }
                },
            };
            // The first fault is kept, unless a later one is a time-out, which replay has to know of.
            if failure.is_none() || fault.as_ref().is_some_and(|fault| fault.kind == FailureKind::TimedOut) {
                failure = fault;
            }
        }

        let scoring =
            Evaluation { program: system.program, history: system.history, cases: score_cases, seed, trace: false };
        let scored = self.evaluate(&scoring, caller.depth + 1, caller.ceiling)?;
        self.calls += 1;
        self.journal.keep_code(&improver)?;
        self.journal.log(Body::Tried(Trial {
            attempt: self.attempt,
            depth: caller.depth,
            improver: improver.id,
            from_history: is_remembered(&improver.files, caller)?,
            budget,
            seed,
            attempts,
            program: scoring.program.id,
            failure: failure.clone(),
            cost: Cost { steps: own_steps, ..Cost::default() },
        }))?;
        Ok(scored.map(|mut reply| {
            reply["program"] = json!(scoring.program.files);
            reply["spent"] = json!(Cost { attempts, ..self.spent.less(start) });
            reply["error"] = json!(failure.map(|failure| failure.message));
            reply
        }))
    }
}

/// Whether a file that the caller is not made of stands, whole, in the caller's history.
fn is_remembered(files: &rsilab_record::Files, caller: &Frame<'_>) -> Result<bool, Error> {
    for text in
        files.values().filter(|text| !text.trim().is_empty() && !caller.acting.files.values().any(|own| own == *text))
    {
        let quoted = serde_json::to_string(text)?;
        if caller.system.history.after(0).iter().any(|(_, entry)| entry.get().contains(&quoted[1..quoted.len() - 1])) {
            return Ok(true);
        }
    }
    Ok(false)
}
