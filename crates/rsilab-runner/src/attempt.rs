//! One attempt: call the acting improver, decide on its answer, and log what followed from it.

use rsilab_ctx::{Answer, Argument};
use rsilab_record::{
    Attempt, Body, Candidate, Chain, Change, Cost, Decision, Difference, Failure, HistoryDelta, Part, Resource,
    Rollback, RunId,
};
use rsilab_sandbox::Clock;
use rsilab_scenario::defaults::ATTEMPTS as USUAL_ATTEMPTS;
use serde_json::{Value, json};

use crate::artifacts::ArtifactSource;
use crate::broker::{Broker, Frame, Transcript};
use crate::error::Error;
use crate::install::{Rules, changed_parts};
use crate::journal::Journal;
use crate::lineage::Lineage;
use crate::probe::{Observed, RUNS_PER_PROBE, probe};
use crate::revision::{compare, compare_with_first, revision};
use crate::state::{LoadedSystem, MAX_CRASHES, State};
use crate::workers::Delivery;

/// Returns the CPU seconds that P and I used; the rest of the workers' time went to the audit.
pub fn run_attempt(lineage: &mut Lineage<'_, '_>, traces: Option<&mut Vec<(u64, Value)>>) -> Result<f64, Error> {
    let Lineage { context, state, workers, journal, .. } = lineage;
    let before = state.system.clone();
    let number = state.spent.attempts + 1;
    let left = lineage.budget.less(state.spent);
    let optimizer = lineage.tuning.as_ref().filter(|(tuning, _)| number.is_multiple_of(tuning.every));
    let is_optimizer_next =
        lineage.tuning.as_ref().is_some_and(|(tuning, _)| (number + 1).is_multiple_of(tuning.every));
    let is_retuned = matches!(journal.chain, Chain::Retuned { .. });
    let own = match state.old_logic {
        Some(old_logic) => journal.code(old_logic, &before.improver)?,
        None => before.improver.clone(),
    };
    let (acting, runtime, rules) = match optimizer {
        Some((tuning, code)) => (code, &tuning.optimizer.runtime, Rules::OPTIMIZER),
        None => (&own, &context.start.improver.runtime, lineage.rules),
    };
    let generation = optimizer.is_none().then_some(state.generation);
    let frame = Frame {
        run: RunId::of_attempt(number),
        acting,
        runtime,
        system: &before,
        rules,
        cases: &context.cases,
        number,
        seed: context.seed.numbered("attempt", number),
        depth: 0,
        ceiling: left,
        attempts_left: attempts_left(state, lineage.budget, runtime.has_own_loop(), is_optimizer_next),
    };
    // Changed text matters only if a model can be sent it.
    let can_matter = |difference: &&Difference| difference.change != Change::Text || context.plan.models.is_some();
    // What a process has in its memory from earlier attempts cannot be given to its predecessor.
    let may_probe = generation.is_some() && !is_retuned && !workers.has_paused();
    let to_probe = generation.zip(state.unsettled_difference().filter(can_matter)).filter(|_| may_probe);
    let inherited = state.inherited_revision().filter(|_| may_probe);

    let cpu_before = workers.cpu_seconds;
    let transcript = Transcript::default();
    let mut broker = Broker { traces, ..Broker::new(context, workers, journal, &before, number) };
    let decided = broker.run_and_decide(&frame, (to_probe.is_some() || inherited.is_some()).then_some(&transcript))?;
    let cost = Cost { attempts: 1, ..broker.spent };
    let calls = broker.receipts_and_trials;
    // A process's memory is history too, and the runner must know who acts.
    let lives_on = decided.after.improver.id == before.improver.id && rules.installs.contains(&Part::History);
    if lives_on && lineage.tuning.is_none() && workers.has_paused() {
        let reply = commit_reply(&decided.decision, left.less(cost));
        workers.answer_commit(Delivery::Ctx(200).reply(Ok(reply), Cost::default(), Clock::Restarts).ok());
    } else {
        workers.end_paused()?;
    }
    let system_cpu = workers.cpu_seconds - cpu_before;

    let candidate = match (&decided.run.result, &decided.selected) {
        (Ok(answer), Some(selected)) => Some(keep_candidate(answer, &before, selected, journal)?),
        _ => None,
    };
    let mut events = vec![Body::Attempted(Attempt {
        attempt: number,
        acting: acting.id,
        generation,
        candidate,
        decision: decided.decision,
        system: decided.after.ids(),
        calls,
        own_steps: decided.run.steps,
        cost,
        log: decided.run.log.iter().map(|value| clipped(&value.clone().into_text())).collect(),
        span: decided.span,
    })];
    let observed = |generation, first_run| Observed {
        frame: &frame,
        generation,
        first_run,
        transcript: &transcript,
        run: &decided.run,
    };
    if let Some((generation, difference)) = to_probe {
        let control = journal.code(difference.control, &before.improver)?;
        events.push(Body::Probed(probe(&observed(generation, 0), &control, difference, context, workers, journal)?));
    }
    if let Some(revision) = inherited {
        let (difference, control) = compare(workers, runtime, &journal.code(revision.replaced, acting)?, acting)?;
        let observed = observed(revision.generation, RUNS_PER_PROBE);
        if difference.change == Change::Logic {
            events.push(Body::Probed(probe(&observed, &control, &difference, context, workers, journal)?));
        }
    }
    if decided.after.improver.id != before.improver.id {
        events.push(Body::Revised(revision(lineage, number, &before.improver, &decided.after.improver)?));
    }
    for event in events {
        lineage.record(event)?;
    }
    if let Some((generation, improver)) = lineage.state.parent()
        && lineage.state.crashes >= MAX_CRASHES
    {
        lineage.record(Body::RolledBack(Rollback { attempt: number, generation, improver }))?;
    }
    if is_retuned && lineage.state.system.improver.id != before.improver.id {
        compare_with_first(lineage)?;
    }
    Ok(system_cpu)
}

/// An improver may spread its budget over its attempts, or save its answer for the last. Where attempts have no cap, it
/// is told a number that falls with the budget, and that is 1 as soon as this may be the last that it can pay for.
/// An attempt that a fixed optimiser takes is no chance for it.
fn attempts_left(state: &State, budget: Cost, has_own_loop: bool, is_optimizer_next: bool) -> u64 {
    let spent = state.spent;
    let to_its_next = 2 + u64::from(is_optimizer_next);
    if budget.cap(Resource::Attempts).is_some() || has_own_loop {
        return Some(budget.less(spent).attempts).filter(|left| *left >= to_its_next).unwrap_or(1);
    }
    let usual = spent.zip(state.last_attempt, |total, last| last.max(total / spent.attempts.max(1)));
    if !budget.can_pay(spent, usual.times(to_its_next)) {
        return 1;
    }
    ((USUAL_ATTEMPTS as f64 * (1.0 - spent.share_of(&budget))).ceil() as u64).max(1)
}

fn commit_reply(decision: &Decision, remaining: Cost) -> Value {
    let (word, reason) = match decision {
        Decision::Installed { .. } => ("installed", None),
        Decision::Unchanged {} => ("unchanged", None),
        Decision::Invalid { reason } | Decision::Failed(Failure { message: reason, .. }) => ("invalid", Some(reason)),
    };
    json!({ "decision": word, "reason": reason, "remaining": remaining.visible() })
}

/// Stores what was selected, whether or not it is installed.
fn keep_candidate(
    answer: &Answer,
    before: &LoadedSystem,
    selected: &LoadedSystem,
    journal: &mut Journal<'_>,
) -> Result<Candidate, Error> {
    let mut candidate = Candidate {
        parent: answer.parent.as_deref().map(clipped),
        hypothesis: answer.hypothesis.as_deref().map(clipped),
        failure: answer.failure.as_deref().map(clipped),
        ..Candidate::default()
    };
    for part in changed_parts(before, selected) {
        match part {
            Part::Program => candidate.program = Some(journal.keep_code(&selected.program, &before.program)),
            Part::Improver => candidate.improver = Some(journal.keep_code(&selected.improver, &before.improver)),
            Part::History => {
                let patch = selected.history.patch_from(&before.history);
                let added = journal.keep_entries(&patch.added)?;
                let result = selected.history.id();
                candidate.history = Some(HistoryDelta { kept: patch.kept, added, reused: patch.reused, result });
            }
        }
    }
    Ok(candidate)
}

/// The record holds concise hypotheses and logs, never a train of thought.
fn clipped(text: &str) -> String {
    text.chars().take(Failure::MAX_CHARS).collect()
}
