//! The one loop behind every arm, the ability test and branches.

use rsilab_record::{Body, ContentId, Cost, Ending, NoteBody, Started};

use crate::attempt::run_attempt;
use crate::error::Error;
use crate::lineage::Lineage;
use crate::progress::Advance;
use crate::revision::compare_with_first;
use crate::scoring::score;
use crate::workers::WorkerSet;

/// Runs attempts until the lineage is over. The runner scores the lineage each time that it
/// has used another of `checkpoints` equal shares of its budget, but for the last, which is [`end`]'s.
pub fn develop(
    lineage: &mut Lineage<'_, '_>,
    plan: ContentId,
    checkpoints: u32,
    advance: Advance<'_>,
    after_attempt: &dyn Fn(Cost),
) -> Result<(), Error> {
    if lineage.journal.is_empty() {
        let system = &lineage.state.system;
        let improver_hash = rsilab_ctx::identity(&system.improver);
        let started = Started { plan, system: system.ids(), improver_hash, budget: lineage.budget };
        lineage.record(Body::Started(started))?;
    }
    let checkpoints_passed = |lineage: &Lineage<'_, '_>| (share_spent(lineage) * f64::from(checkpoints)) as u32;
    loop {
        advance(share_spent(lineage))?;
        let cpu_before = lineage.workers.cpu_seconds;
        if lineage.is_over() {
            lineage.workers.end_paused()?;
            let system = lineage.workers.cpu_seconds - cpu_before;
            if system > 0.0 {
                lineage.journal.note(NoteBody::Cpu { chain: lineage.journal.chain, system, audit: 0.0 });
            }
            return Ok(());
        }
        let passed_before = checkpoints_passed(lineage);
        let system_cpu = run_attempt(lineage, None)?;

        let passed = checkpoints_passed(lineage);
        if passed > passed_before && !lineage.is_over() && lineage.state.has_changed_since_scored() {
            let repeats = lineage.context.plan.analysis.repeats.div_ceil(checkpoints);
            let Lineage { state, context, workers, journal, .. } = lineage;
            let scoring = score(&state.system, state.spent.attempts, repeats, context, workers, journal)?;
            lineage.record(Body::Scored(scoring))?;
        }
        let audit_cpu = lineage.workers.cpu_seconds - cpu_before - system_cpu;
        lineage.journal.note(NoteBody::Cpu { chain: lineage.journal.chain, system: system_cpu, audit: audit_cpu });
        lineage.journal.commit()?;
        after_attempt(lineage.state.spent);
    }
}

/// Scores the program that the lineage ends with, on the cases of `scoring_workers` or else on its own.
pub fn end(mut lineage: Lineage<'_, '_>, scoring_workers: Option<&mut WorkerSet>) -> Result<(), Error> {
    if lineage.state.first_improver.id != lineage.state.system.improver.id {
        compare_with_first(&mut lineage)?;
    }
    let exhausted = lineage.exhausted();
    let Lineage { state, context, workers, journal, .. } = &mut lineage;
    let workers = scoring_workers.unwrap_or(workers);
    let cpu_before = workers.cpu_seconds;
    let scoring = score(&state.system, state.spent.attempts, context.plan.analysis.repeats, context, workers, journal)?;
    journal.note(NoteBody::Cpu { chain: journal.chain, system: 0.0, audit: workers.cpu_seconds - cpu_before });
    let ending = Ending { exhausted, system: state.system.ids(), spent: state.spent };
    lineage.record(Body::Scored(scoring))?;
    lineage.record(Body::Ended(ending))?;
    lineage.journal.commit()
}

fn share_spent(lineage: &Lineage<'_, '_>) -> f64 {
    lineage.state.spent.share_of(&lineage.budget)
}
