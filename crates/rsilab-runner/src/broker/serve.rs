//! Runs an improver, serves its calls and decides on its answer. A trial is one of those calls, and does the same.

use rsilab_ctx::{Answer, AttemptInput, Run};
use rsilab_record::{
    Body, CallKey, Code, Cost, Decision, DeniedAccess, Failure, FailureKind, Outcome, Resource, Span, TimeOut, Trial,
    canonical_id,
};
use rsilab_sandbox::Clock;
use serde_json::{Value, json};

use super::account::Broker;
use super::call::{Call, Denial, EvaluateCall, TrialCall, case_info};
use super::frame::Frame;
use super::session::Session;
use super::transcript::Transcript;
use crate::calls::RunCalls;
use crate::error::Error;
use crate::install::{Rules, install};
use crate::state::{LoadedSystem, MAX_CRASHES, crashes_after};
use crate::workers::{Asked, ImproverWorker, Paused, Step, WorkerCall};

/// An attempt's events are held until it ends, so their number needs a bound.
const MAX_CALLS: u64 = 20_000;
/// Where only queries have a cap, a search that stops evaluating would otherwise go on paying a model.
const MAX_UNCAPPED_MODEL_CALLS: u64 = 500;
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
    pub span: Option<Span>,
}

enum Process {
    Paused(Paused),
    Fresh(ImproverWorker, Box<AttemptInput>),
}

struct Served {
    run: Run<Answer>,
    calls: u64,
    span: Option<Span>,
}

/// What the calls of one run share. Those to a model may be on other threads.
#[derive(Clone, Copy)]
struct Shared<'s> {
    frame: &'s Frame<'s>,
    calls: &'s RunCalls<'s>,
    transcript: Option<&'s Transcript>,
}

impl Broker<'_, '_> {
    pub fn run_and_decide(&mut self, frame: &Frame<'_>, transcript: Option<&Transcript>) -> Result<Decided, Error> {
        let Served { run, span, .. } = self.run_improver(frame, transcript)?;
        let installation = match &run.result {
            Ok(answer) => install(answer, frame.system, frame.rules, self.context, self.workers)?,
            Err(failure) => {
                let decision = Decision::Failed(failure.clone());
                return Ok(Decided { run, selected: None, decision, after: frame.system.clone(), span });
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
            span,
        })
    }

    fn run_improver(&mut self, frame: &Frame<'_>, transcript: Option<&Transcript>) -> Result<Served, Error> {
        let time_limits = self.context.time_limits;
        let Served { mut run, calls, span } = match time_limits.calls_before_time_out(frame.run) {
            Some((calls, seconds)) => {
                Served { run: self.replay_time_out(frame, calls, seconds, transcript)?, calls, span: None }
            }
            None => self.run_and_serve(frame, time_limits.for_improver(frame.run), None, transcript)?,
        };
        if run.result.as_ref().is_err_and(Failure::is_time_out) {
            // How much it had logged depends on the machine, and only a search that is replayed must repeat it.
            run.log.retain(|_| frame.runtime.has_own_loop());
            self.journal.log(Body::TimedOut(TimeOut { attempt: Some(self.attempt), run: frame.run, calls }))?;
        }
        let (charged, within_budget) = self.charge(Cost { steps: run.steps, ..Cost::default() }, frame.ceiling);
        run.steps = charged.steps;
        run.result = run.result.and_then(|answer| within_budget.map(|()| answer));
        Ok(Served { run, calls, span })
    }

    /// A tenth of the limit may not reach the recorded calls. So the improver runs twice: with ample time until it has
    /// made them, and then against their replies, to show that it does time out.
    fn replay_time_out(
        &mut self,
        frame: &Frame<'_>,
        calls: u64,
        ample_seconds: f64,
        transcript: Option<&Transcript>,
    ) -> Result<Run<Answer>, Error> {
        let context = self.context;
        let input = frame.input(context, self.spent, context.time_limits.for_improver(frame.run));
        let own_transcript = Transcript::default();
        let transcript = transcript.unwrap_or(&own_transcript);
        self.run_and_serve(frame, ample_seconds, Some(calls), Some(transcript))?;
        Ok(transcript.rerun(input, frame, context, self.workers)?.run)
    }

    /// The run is ended once `max_calls` have been served.
    fn run_and_serve(
        &mut self,
        frame: &Frame<'_>,
        seconds: f64,
        max_calls: Option<u64>,
        transcript: Option<&Transcript>,
    ) -> Result<Served, Error> {
        let context = self.context;
        let calls = RunCalls::new(context.replies, frame.run, Some(self.attempt), frame.seed, None);
        let shared = Shared { frame, calls: &calls, transcript };
        let mut session = Session::default();
        let lives_on = frame.runtime.has_own_loop() && frame.depth == 0;
        let paused = if lives_on { self.workers.take_paused() } else { None };
        let continues = paused.is_some();
        let process = match paused {
            Some(paused) => Process::Paused(paused),
            None => Process::Fresh(self.workers.take_improver()?, Box::new(frame.input(context, self.spent, seconds))),
        };
        let mut serve = |_, call| match self.handle_call(call, shared, &mut session)? {
            step if max_calls.is_none_or(|max_calls| session.served < max_calls) => Ok(step),
            step => {
                if let Step::Later(work) = step {
                    drop(work()?);
                }
                Ok(Step::Now(Err(Failure::error("stopped: it has made all its recorded calls"))))
            }
        };
        let finished = match process {
            Process::Paused(paused) => paused.resume(seconds, &mut serve)?,
            Process::Fresh(worker, input) => {
                worker.improve(frame.runtime, *input, &frame.system.history, &mut serve)?
            }
        };
        let run = if lives_on { self.workers.put_back_or_pause(finished)? } else { self.workers.put_back(finished)? };
        self.charge_models(shared, &mut session)?;
        self.journal.log_calls(calls.take_all())?;
        let span = lives_on.then_some(Span { continues, commits: session.commit.is_some() });
        Ok(Served { calls: session.served, run: session.complete(run, calls.refusal(), lives_on), span })
    }

    /// Brings the run's calls to models and the attempt's account up to date with each other.
    fn charge_models(&mut self, shared: Shared<'_>, session: &mut Session) -> Result<(), Error> {
        let spent = shared.calls.spent();
        self.spent += spent.less(std::mem::replace(&mut session.charged, spent));
        shared.calls.allow(spent + shared.frame.ceiling.less(self.spent));
        self.journal.log_calls(shared.calls.take_ordered())
    }

    fn handle_call<'s>(
        &mut self,
        call: WorkerCall,
        shared: Shared<'s>,
        session: &mut Session,
    ) -> Result<Step<'s>, Error> {
        let Shared { frame, calls, transcript } = shared;
        if let (WorkerCall::Http(_), Err(flood)) = (&call, session.count_request()) {
            return Ok(Step::Now(Err(flood)));
        }
        let (asked, delivery) = Asked::read(call, self.context.plan);
        self.charge_models(shared, session)?;
        let remaining = frame.remaining(self.spent);
        // A system with its own loop has its limit of time from one charged call to the next.
        let clock = if frame.runtime.has_own_loop() { Clock::Restarts } else { Clock::GoesOn };
        let free = |outcome| Ok(Step::Now(delivery.reply(outcome, remaining, Clock::GoesOn)));
        let refusal = self.refusal(remaining, delivery.survives_failure(), session.served);
        let refusal = refusal.or_else(|| self.uncapped_refusal(session).filter(|_| matches!(asked, Asked::Model(_))));
        let refuse = |refusal: Failure| {
            calls.note_refusal(&refusal);
            Ok(Step::Now(delivery.reply(Err(refusal), remaining, clock)))
        };

        let spent_before = self.spent;
        let (digest, outcome) = match (asked, refusal) {
            (Asked::Known(outcome), _) => return free(outcome),
            (Asked::Task, _) => return free(Ok(frame.task(self.context, &self.workers.spec.settings, remaining))),
            (Asked::Remaining, _) => return free(Ok(remaining.visible())),
            (Asked::Log(value), _) => {
                session.log(value);
                return free(Ok(Value::Null));
            }
            (Asked::Commit(answer), _) => {
                session.commit = Some(answer);
                return Ok(Step::Pause);
            }
            (Asked::WorkspaceResult(..), Some(refusal)) => return refuse(refusal),
            (Asked::Model(call), Some(refusal))
                if refusal.kind != FailureKind::OverBudget || !calls.is_recorded(&call)? =>
            {
                (Some(call.question.normalised_digest()?), Err(refusal))
            }
            (Asked::Model(call), _) => {
                session.served += 1;
                session.model_calls_in_a_row += 1;
                let digest = transcript.map(|_| call.question.normalised_digest()).transpose()?;
                let ask = move || {
                    let before = calls.spent();
                    let outcome = calls.model(call)?;
                    transcript
                        .zip(digest)
                        .inspect(|(it, digest)| it.add(*digest, &outcome, calls.spent().less(before)));
                    let Cost { tokens, money, .. } = calls.left();
                    Ok(delivery.reply(outcome, Cost { tokens, money, ..remaining }, clock))
                };
                return Ok(if frame.runtime.needs_sandbox() { Step::Later(Box::new(ask)) } else { Step::Now(ask()?) });
            }
            (Asked::WorkspaceResult(operation, result), None) => {
                (Some(canonical_id(&operation)?), Ok(calls.workspace(operation, result)?))
            }
            (Asked::Ctx(request), refusal) => match (Call::resolve(request, frame, self.context), refusal) {
                (Err(denial), _) => {
                    if let Denial::OutOfReach(wanted) = &denial {
                        self.log_refusal(wanted.clone())?;
                    }
                    return free(Err(denial.into_failure()));
                }
                (Ok(Call::CaseInfo(position)), _) => return free(Ok(case_info(&self.workers.dataset, position))),
                (Ok(call), Some(refusal)) => (call.normalised_digest()?, Err(refusal)),
                (Ok(call), None) => {
                    (transcript.map_or(Ok(None), |_| call.normalised_digest())?, self.serve(call, frame, calls)?)
                }
            },
        };
        session.served += 1;
        if self.spent.queries > spent_before.queries {
            session.model_calls_in_a_row = 0;
        }
        transcript.zip(digest).inspect(|(it, digest)| it.add(*digest, &outcome, self.spent.less(spent_before)));
        self.charge_models(shared, session)?;
        match outcome {
            Err(failure) if matches!(failure.kind, FailureKind::OverBudget | FailureKind::Limit) => refuse(failure),
            outcome => Ok(Step::Now(delivery.reply(outcome, frame.remaining(self.spent), clock))),
        }
    }

    /// Why no charged call is served. A caller that outlives a refusal gets one on every route once any budget is spent.
    fn refusal(&self, remaining: Cost, survives_failure: bool, served: u64) -> Option<Failure> {
        let is_spent =
            |resource: &Resource| self.context.plan.budget.get(*resource) > 0 && remaining.get(*resource) == 0;
        let spent = Resource::ALL.into_iter().find(is_spent).filter(|_| survives_failure).map(Failure::over_budget);
        spent.or_else(|| {
            (self.journal.calls_in_step.max(served) >= MAX_CALLS).then(|| {
                Failure::limit(format!("an attempt may make {MAX_CALLS} evaluations, trials, commands and model calls"))
            })
        })
    }

    fn uncapped_refusal(&self, session: &Session) -> Option<Failure> {
        let budget = &self.context.plan.budget;
        let has_cap =
            [Resource::Attempts, Resource::Tokens, Resource::Money].iter().any(|it| budget.cap(*it).is_some());
        (!has_cap && session.model_calls_in_a_row >= MAX_UNCAPPED_MODEL_CALLS).then(|| {
            Failure::limit(format!(
                "without --tokens or --cost, an improver may make {MAX_UNCAPPED_MODEL_CALLS} model calls between evaluations"
            ))
        })
    }

    fn serve(&mut self, call: Call, frame: &Frame<'_>, calls: &RunCalls<'_>) -> Result<Outcome<Value>, Error> {
        match call {
            Call::CaseInfo(position) => Ok(Ok(case_info(&self.workers.dataset, position))),
            Call::Evaluate(call) => {
                let key = calls.next_key(call.digest(call.program.id)?);
                self.evaluate(&call, key, frame.depth, frame.ceiling)
            }
            Call::Trial(call) => {
                let key = calls.next_key(call.digest(|code| code.id)?);
                self.trial(call, key, frame)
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
            money: left.money,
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
            reply["spent"] = Cost { attempts, ..self.spent.less(spent_before) }.visible();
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
