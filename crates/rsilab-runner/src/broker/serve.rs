//! Runs an improver, serves its calls and decides on its answer. A trial is one of those calls, and does the same.

use rsilab_ctx::{Answer, Reply, Run};
use rsilab_record::{
    Body, CallKey, Code, ContentId, Cost, Decision, DeniedAccess, Failure, FailureKind, Outcome, Trial,
};
use serde_json::{Value, json};

use super::account::Broker;
use super::call::{Call, Denial, EvaluateCall, TrialCall, case_info};
use super::frame::Frame;
use crate::calls::{RunCalls, TokenLimits};
use crate::clock::Timed;
use crate::error::Error;
use crate::install::{Rules, install};
use crate::state::{LoadedSystem, MAX_CRASHES, crashes_after};
use crate::workers::WorkerCall;

/// An attempt's events are held until it ends, so their number needs a bound.
const MAX_CALLS: u64 = 20_000;
/// For a trial's budget that does not say, so that an improver that spends nothing still ends.
const DEFAULT_TRIAL_ATTEMPTS: u64 = 10;

/// An improver's calls and their replies, for a probe.
pub type Transcript = Vec<Exchange>;

pub struct Exchange {
    /// [`Call::normalised_digest`].
    pub digest: ContentId,
    pub reply: Outcome<Value>,
    pub cost: Cost,
}

/// One run of an improver, and what came of it.
pub struct Decided {
    /// Its steps are those that were charged.
    pub run: Run<Answer>,
    /// `None` if it failed.
    pub selected: Option<LoadedSystem>,
    pub decision: Decision,
    pub after: LoadedSystem,
}

impl Broker<'_, '_> {
    pub fn run_and_decide(&mut self, frame: &Frame<'_>, transcript: Option<&mut Transcript>) -> Result<Decided, Error> {
        let run = self.run_improver(frame, transcript)?;
        let installation = match &run.result {
            Ok(answer) => install(answer, frame.system, frame.rules, self.context, self.workers)?,
            Err(failure) => {
                let decision = Decision::Failed(failure.clone());
                return Ok(Decided { run, selected: None, decision, after: frame.system.clone() });
            }
        };
        if let Some(name) = installation.refused_edit {
            self.log_refusal(DeniedAccess::Edit(name))?;
        }
        Ok(Decided {
            run,
            selected: Some(installation.selected),
            decision: installation.decision,
            after: installation.after,
        })
    }

    fn run_improver(
        &mut self,
        frame: &Frame<'_>,
        mut transcript: Option<&mut Transcript>,
    ) -> Result<Run<Answer>, Error> {
        let context = self.context;
        let seconds = context.clock.for_improver(|| Timed::Improver { attempt: self.attempt, code: frame.acting.id });
        let input = frame.input(context, self.spent, seconds, transcript.is_some());
        let mut calls = RunCalls::new(context.calls, frame.run, Some(self.attempt), frame.seed);
        let worker = self.workers.take_improver()?;
        let finished = worker.improve(frame.runtime, input, &frame.system.history, &mut |_, call| {
            let reply = self.answer(call, frame, &mut calls, transcript.as_deref_mut())?;
            Ok(reply.map(|value| Reply { value, remaining: frame.remaining(self.spent) }))
        })?;
        let mut run = self.workers.put_back(finished);
        let (charged, within_budget) = self.charge(Cost { steps: run.steps, ..Cost::default() }, frame.ceiling);
        run.steps = charged.steps;
        run.result = run.result.and_then(|answer| within_budget.map(|()| answer));
        Ok(run)
    }

    fn answer(
        &mut self,
        call: WorkerCall,
        frame: &Frame<'_>,
        calls: &mut RunCalls<'_>,
        transcript: Option<&mut Transcript>,
    ) -> Result<Outcome<Value>, Error> {
        let call = match Call::resolve(call, frame, self.context) {
            Ok(call) => call,
            Err(denial) => {
                if let Denial::OutOfReach(wanted) = &denial {
                    self.log_refusal(wanted.clone())?;
                }
                return Ok(Err(denial.into_failure()));
            }
        };
        let digest = if transcript.is_some() { call.normalised_digest()? } else { None };
        let spent_before = self.spent;
        let reply = self.serve(call, frame, calls)?;
        self.journal.log_calls(calls.take_unlogged())?;
        if let Some((transcript, digest)) = transcript.zip(digest) {
            transcript.push(Exchange { digest, reply: reply.clone(), cost: self.spent.less(spent_before) });
        }
        Ok(reply)
    }

    fn serve(&mut self, call: Call, frame: &Frame<'_>, calls: &mut RunCalls<'_>) -> Result<Outcome<Value>, Error> {
        match call {
            Call::CaseInfo(position) => Ok(Ok(case_info(&self.workers.dataset, position))),
            _ if self.calls.max(self.journal.calls_in_step) >= MAX_CALLS => Ok(Err(Failure::limit(format!(
                "an attempt may make {MAX_CALLS} evaluations, trials, commands and model calls"
            )))),
            Call::Evaluate(call) => {
                let key = calls.next_key(call.digest(call.program.id)?);
                self.evaluate(&call, key, frame.depth, frame.ceiling)
            }
            Call::Trial(call) => {
                let key = calls.next_key(call.digest(|code| code.id)?);
                self.trial(call, key, frame)
            }
            Call::Record(operation, result) => calls.workspace(operation, result).map(Ok),
            Call::Model(request) => {
                let tokens_before = calls.tokens;
                let budget = tokens_before.saturating_add(frame.ceiling.less(self.spent).tokens);
                let reply = calls.model(request, TokenLimits { budget, per_case: None })?;
                self.spent += Cost { tokens: calls.tokens - tokens_before, ..Cost::default() };
                Ok(reply)
            }
        }
    }

    /// `ctx.trial`: a candidate improver, frozen, on a scratch copy of the system. It is never an installation.
    fn trial(&mut self, call: TrialCall, key: CallKey, caller: &Frame<'_>) -> Result<Outcome<Value>, Error> {
        let TrialCall { mut system, budget, cases, score_cases, seed } = call;
        let improver = system.improver.clone();
        let spent_before = self.spent;
        let left = caller.ceiling.less(spent_before);
        let budget = Cost {
            queries: budget.queries.unwrap_or(u64::MAX).min(left.queries),
            steps: budget.steps.unwrap_or(u64::MAX).min(left.steps),
            tokens: budget.tokens.unwrap_or(u64::MAX).min(left.tokens),
            attempts: budget.attempts.unwrap_or(DEFAULT_TRIAL_ATTEMPTS),
        };
        let mut attempts = 0;
        let mut own_steps = 0;
        let mut crashes = 0;
        let mut first_fault: Option<Failure> = None;
        while crashes < MAX_CRASHES && (Cost { attempts, ..self.spent.less(spent_before) }).exhausts(&budget).is_none()
        {
            attempts += 1;
            let frame = Frame {
                run: key.run(attempts),
                acting: &improver,
                runtime: &self.context.start.improver.runtime,
                system: &system,
                rules: Rules::FROZEN,
                cases: &cases,
                number: attempts,
                seed: self.context.seed.numbered("trial", seed as u64).numbered("attempt", attempts),
                depth: caller.depth + 1,
                ceiling: spent_before + budget,
                attempts_left: budget.attempts - attempts + 1,
            };
            let decided = self.run_and_decide(&frame, None)?;
            own_steps += decided.run.steps;
            crashes = crashes_after(crashes, &decided.decision);
            system = decided.after;
            let fault = match decided.decision {
                Decision::Failed(failure) if failure.kind == FailureKind::OverBudget => break,
                Decision::Failed(failure) => failure,
                Decision::Invalid { reason } => Failure::error(reason),
                Decision::Installed { .. } | Decision::Unchanged {} => continue,
            };
            // A time-out replaces an earlier fault, since replay has to know of it.
            if first_fault.is_none() || fault.kind == FailureKind::TimedOut {
                first_fault = Some(fault);
            }
        }

        let scoring =
            EvaluateCall { program: system.program, history: system.history, cases: score_cases, seed, trace: false };
        // The trial's attempts count from 1, which leaves run 0 for its scoring.
        let scoring_key = key.run(0).call(scoring.program.id, 0);
        let scored = self.evaluate(&scoring, scoring_key, caller.depth + 1, caller.ceiling)?;
        let trial = Trial {
            attempt: self.attempt,
            depth: caller.depth,
            improver: self.journal.keep_code(&improver, &self.installed.improver),
            from_history: is_in_history(&improver, caller)?,
            budget,
            seed,
            attempts,
            program: scoring.program.id,
            failure: first_fault,
            cost: Cost { steps: own_steps, ..Cost::default() },
        };
        self.calls += 1;
        let Body::Tried(trial) = self.journal.log(Body::Tried(trial))? else {
            unreachable!("the journal returns an event of the kind that it was given");
        };
        Ok(scored.map(|mut reply| {
            reply["program"] = scoring.program.texts().collect();
            reply["spent"] = json!(Cost { attempts, ..self.spent.less(spent_before) });
            reply["error"] = json!(trial.failure.map(|failure| failure.message));
            reply
        }))
    }
}

/// Whether a file that the caller is not made of stands, whole, in the caller's history.
fn is_in_history(improver: &Code, caller: &Frame<'_>) -> Result<bool, Error> {
    let own: std::collections::HashSet<&str> = caller.acting.texts().map(|(_, text)| text).collect();
    let entries = caller.system.history.after(0);
    for (_, text) in improver.texts().filter(|(_, text)| !text.trim().is_empty() && !own.contains(text)) {
        let quoted = serde_json::to_string(text)?;
        let escaped = &quoted[1..quoted.len() - 1];
        if entries.iter().any(|(_, entry)| entry.get().contains(escaped)) {
            return Ok(true);
        }
    }
    Ok(false)
}
