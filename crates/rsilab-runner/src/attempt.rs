//! One attempt: call the acting improver, decide on its answer, and log what followed from it.

use rsilab_ctx::{Answer, Argument, identity};
use rsilab_record::{
    Attempt, Body, Candidate, Change, Code, Cost, Difference, Failure, FileEdit, HistoryDelta, Part, Revision,
    Rollback, RunId,
};
use serde_json::Value;

use crate::artifacts::ArtifactSource;
use crate::broker::{Broker, Frame, Transcript};
use crate::error::Error;
use crate::install::{Rules, changed_parts};
use crate::journal::Journal;
use crate::lineage::Lineage;
use crate::probe::{Observed, probe};
use crate::state::{LoadedSystem, MAX_CRASHES};

/// Returns the CPU seconds that P and I used; the rest of the workers' time went to the audit.
pub fn run_attempt(lineage: &mut Lineage<'_, '_>, traces: Option<&mut Vec<(u64, Value)>>) -> Result<f64, Error> {
    let Lineage { context, state, workers, journal, .. } = lineage;
    let before = state.system.clone();
    let number = state.spent.attempts + 1;
    let left = lineage.budget.less(state.spent);
    let optimizer = lineage.tuning.as_ref().filter(|(tuning, _)| number.is_multiple_of(tuning.every));
    let (acting, runtime, rules) = match optimizer {
        Some((tuning, code)) => (code, &tuning.optimizer.runtime, Rules::OPTIMIZER),
        None => (&before.improver, &context.start.improver.runtime, lineage.rules),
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
        attempts_left: left.attempts,
    };
    // Changed text matters only if a model can be sent it.
    let can_matter = |difference: &&Difference| difference.change != Change::Text || context.plan.models.is_some();
    let to_probe = generation.zip(state.unsettled_difference().filter(can_matter));

    let cpu_before = workers.cpu_seconds;
    let mut transcript = Transcript::default();
    let mut broker = Broker {
        context,
        workers,
        journal,
        installed: &before,
        attempt: number,
        spent: Cost::default(),
        receipts_and_trials: 0,
        traces,
    };
    let decided = broker.run_and_decide(&frame, to_probe.is_some().then_some(&mut transcript))?;
    let cost = Cost { attempts: 1, ..broker.spent };
    let calls = broker.receipts_and_trials;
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
    })];
    if let Some((generation, difference)) = to_probe {
        let observed = Observed { frame: &frame, generation, transcript, run: &decided.run };
        let control = journal.code(difference.control, &before.improver)?;
        events.push(Body::Probed(probe(&observed, &control, difference, context, workers, journal)?));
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
    Ok(system_cpu)
}

fn revision(lineage: &mut Lineage<'_, '_>, attempt: u64, old: &Code, new: &Code) -> Result<Revision, Error> {
    let improver_hash = identity(new);
    let (generation, difference) = match lineage.state.generation_by_hash.get(&improver_hash) {
        Some(known) => (*known, None),
        None => (lineage.state.next_generation(), Some(difference(lineage, old, new)?)),
    };
    Ok(Revision { attempt, generation, improver: new.id, improver_hash, replaced: old.id, difference })
}

fn difference(lineage: &mut Lineage<'_, '_>, old: &Code, new: &Code) -> Result<Difference, Error> {
    let Ok(found) = lineage.workers.compare(&lineage.context.start.improver.runtime, old, new)? else {
        return Ok(Difference {
            change: Change::Unknown,
            changed: Default::default(),
            deleted: Default::default(),
            unloaded: Vec::new(),
            discarded: Default::default(),
            control: old.id,
        });
    };
    let texts = found.control.into_iter().map(|(path, text)| (path, FileEdit::Text(text))).collect();
    let control = old.with_files(old.edited(&texts));
    // The comparison reads text, so it cannot call a revision cosmetic whose binary files or modes changed.
    let has_unread_change = found.change == Change::Cosmetic && unread_parts(old).ne(unread_parts(new));
    Ok(Difference {
        change: if has_unread_change { Change::Unknown } else { found.change },
        changed: found.changed,
        deleted: found.deleted,
        unloaded: found.unloaded,
        discarded: found.discarded,
        control: lineage.journal.keep_code(&control, old),
    })
}

fn unread_parts(code: &Code) -> impl Iterator<Item = (&String, bool, Option<rsilab_record::ContentId>)> {
    let special = code.files.iter().filter(|(_, file)| file.is_executable || file.text().is_none());
    special.map(|(path, file)| (path, file.is_executable, file.text().is_none().then(|| file.id())))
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
