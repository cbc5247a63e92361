//! Runs an improver, serves its calls and decides on its answer. A trial is one of those calls, and does the same.

use rsilab_ctx::{Answer, Reply, Run};
use rsilab_record::{Body, CallKey, Code, Cost, Decision, DeniedAccess, Failure, FailureKind, Outcome, TimeOut, Trial};
use serde_json::{Value, json};

use super::account::Broker;
use super::call::{Call, Denial, EvaluateCall, TrialCall, case_info};
use super::frame::Frame;
use super::transcript::{Transcript, TranscriptEntry};
use crate::calls::{RunCalls, TokenLimits};
use crate::error::Error;
use crate::install::{Rules, install};
use crate::state::{LoadedSystem, MAX_CRASHES, crashes_after};
use crate::workers::WorkerCall;

/// An attempt's events are held until it ends, so their number needs a bound.
const MAX_CALLS: u64 = 20_000;
/// For a trial's budget that does not say, so that an improver that spends nothing still ends.
const DEFAULT_TRIAL_ATTEMPTS: u64 = 10;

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

    fn run_improver(&mut self, frame: &Frame<'_>, transcript: Option<&mut Transcript>) -> Result<Run<Answer>, Error> {
        let time_limits = self.context.time_limits;
        let (mut run, calls) = match time_limits.calls_before_time_out(frame.run) {
            Some((calls, seconds)) => (self.replay_time_out(frame, calls, seconds, transcript)?, calls),
            None => self.run_and_serve(frame, time_limits.for_improver(frame.run), None, transcript)?,
        };
        if run.result.as_ref().is_err_and(Failure::is_time_out) {
            // How much it had logged depends on the machine.
            run.log.clear();
            self.journal.log(Body::TimedOut(TimeOut { attempt: Some(self.attempt), run: frame.run, calls }))?;
        }
        let (charged, within_budget) = self.charge(Cost { steps: run.steps, ..Cost::default() }, frame.ceiling);
        run.steps = charged.steps;
        run.result = run.result.and_then(|answer| within_budget.map(|()| answer));
        Ok(run)
    }

    /// A tenth of the limit may not reach the recorded calls. So the improver runs twice: with ample time until it has
    /// made them, and then against their replies, to show that it does time out.
    fn replay_time_out(
        &mut self,
        frame: &Frame<'_>,
        calls: u64,
        ample_seconds: f64,
        transcript: Option<&mut Transcript>,
    ) -> Result<Run<Answer>, Error> {
        let context = self.context;
        let input = frame.input(context, self.spent, context.time_limits.for_improver(frame.run));
        let mut own_transcript = Transcript::default();
        let transcript = transcript.unwrap_or(&mut own_transcript);
        self.run_and_serve(frame, ample_seconds, Some(calls), Some(transcript))?;
        Ok(transcript.rerun(input, frame, context, self.workers)?.run)
    }

    /// Also returns how many calls were served. The run is ended once they are `max_calls`.
    fn run_and_serve(
        &mut self,
        frame: &Frame<'_>,
        seconds: f64,
        max_calls: Option<u64>,
        mut transcript: Option<&mut Transcript>,
    ) -> Result<(Run<Answer>, u64), Error> {
        let context = self.context;
        let input = frame.input(context, self.spent, seconds);
        let mut run_calls = RunCalls::new(context.replies, frame.run, Some(self.attempt), frame.seed);
        let worker = self.workers.take_improver()?;
        let finished = worker.improve(frame.runtime, input, &frame.system.history, &mut |_, call| {
            let reply = self.handle_call(call, frame, &mut run_calls, transcript.as_deref_mut())?;
            if max_calls.is_some_and(|max_calls| run_calls.served >= max_calls) {
                return Ok(Err(Failure::error("stopped: it has made all its recorded calls")));
            }
            Ok(reply.map(|value| Reply { value, remaining: frame.remaining(self.spent) }))
        })?;
        Ok((self.workers.put_back(finished), run_calls.served))
    }

    fn handle_call(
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
        calls.served += u64::from(!matches!(call, Call::CaseInfo(_)));
        let spent_before = self.spent;
        let reply = self.serve(call, frame, calls)?;
        self.journal.log_calls(calls.take_unlogged())?;
        if let Some((transcript, digest)) = transcript.zip(digest) {
            transcript.0.push(TranscriptEntry { digest, reply: reply.clone(), cost: self.spent.less(spent_before) });
        }
        Ok(reply)
    }

    fn serve(&mut self, call: Call, frame: &Frame<'_>, calls: &mut RunCalls<'_>) -> Result<Outcome<Value>, Error> {
        match call {
            Call::CaseInfo(position) => Ok(Ok(case_info(&self.workers.dataset, position))),
            _ if self.journal.calls_in_step >= MAX_CALLS => Ok(Err(Failure::limit(format!(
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
            Call::WorkspaceResult(operation, result) => calls.workspace(operation, result).map(Ok),
            Call::Model(request) => {
                let tokens_before = calls.tokens;
                let max_total = tokens_before.saturating_add(frame.ceiling.less(self.spent).tokens);
                let reply = calls.model(request, TokenLimits { max_total, per_case: None })?;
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
            first_fault.get_or_insert(fault);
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
        self.receipts_and_trials += 1;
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

/// Whether the trial's improver has a file that the caller lacks, and that appears verbatim in the caller's history.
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
