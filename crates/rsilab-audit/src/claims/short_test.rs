//! Whether a test of two frozen improvers ended before it could tell them apart, or told them apart only by ending.

use rsilab_record::{ArmRole, Side};

use super::claim::Objection;
use super::experiment::Experiment;
use crate::contrasts::Contrast;
use crate::generations::Generation;
use crate::lineage::Lineage;
use crate::record::Record;
use crate::sides::Runs;
use crate::status::Status;

/// `revisions` has those that are under test, for each lineage. `overall` is what all of them did over whole lineages.
pub fn too_short(
    experiment: &Experiment<'_>,
    status: Status,
    revisions: &[Vec<&Generation>],
    overall: Option<&Contrast>,
) -> Option<Objection> {
    let [new, old] = &[Side::New, Side::Old].map(|side| experiment.runs(side));
    let attempts = new.all().map(|run| run.spent.attempts).max()?;
    let acts_later = |revisions: &&Vec<&Generation>| {
        revisions.iter().filter_map(|revision| revision.attempts_to_differ).any(|wait| wait > attempts)
    };
    let is_shorter = attempts < experiment.record.plan.budget.attempts;
    let overall = overall.filter(|_| is_shorter);
    let tells_apart = |it: &Contrast| {
        matches!(it.status, Status::Supported | Status::Harm)
            && it.margin.is_some_and(|margin| it.estimate.abs() >= margin)
    };
    let reason = match status {
        Status::NoMeaningfulEffect if new.have_worked() && new.acted_like(old) => {
            format!("to reach the changed code: {} acted just like {}", new.name, old.name)
        }
        Status::NoMeaningfulEffect if 2 * revisions.iter().filter(acts_later).count() > revisions.len() => {
            format!("to reach the changed code: in development, that took over {attempts} attempts to act differently")
        }
        Status::NoMeaningfulEffect if overall.is_some_and(tells_apart) => {
            "to tell them apart, since whole lineages differ by more than the margin".to_owned()
        }
        Status::Supported if installs_when_frozen(experiment.record) => only_installs_later(old, new, overall)?,
        Status::Harm if installs_once_revised(experiment.record, revisions) => only_installs_later(new, old, overall)?,
        _ => return None,
    };
    Some(Objection::new(
        Status::Inconclusive,
        format!("The test may be too short {reason}."),
        "More attempts in the test.",
    ))
}

/// An improver that installs nothing in a whole lineage is simply worse.
fn installs_when_frozen(record: &Record<'_>) -> bool {
    let installs = |lineage: &Lineage<'_>| lineage.effort.last_new_program > 0;
    record.name_in_role(ArmRole::Frozen).is_none_or(|arm| Runs::of_arm(record, arm).most(installs).is_some())
}

/// The same for the latest revision that had half of its lineage left to show it.
fn installs_once_revised(record: &Record<'_>, revisions: &[Vec<&Generation>]) -> bool {
    let installs = |revisions: &&Vec<&Generation>| {
        let Some(lineage) = revisions.first().and_then(|first| record.lineages.get(&first.lineage)) else {
            return false;
        };
        let installed = || revisions.iter().map(|revision| revision.installed_at);
        let latest = installed().filter(|attempt| 2 * attempt <= lineage.spent.attempts).max().or(installed().min());
        latest.is_some_and(|attempt| lineage.effort.last_new_program > attempt)
    };
    2 * revisions.iter().filter(installs).count() >= revisions.len()
}

/// A model that samples gives the two sides other programs, and then only equal whole lineages show that they are alike.
fn only_installs_later(loser: &Runs<'_>, winner: &Runs<'_>, overall: Option<&Contrast>) -> Option<String> {
    let pairs = || loser.all().zip(winner.all());
    let waiting = || pairs().filter(|(loser, _)| loser.effort.has_tested && loser.effort.last_new_program == 0);
    let is_half = |count: usize| 2 * count >= pairs().count();
    if is_half(waiting().filter(|(loser, winner)| loser.effort.fingerprint == winner.effort.fingerprint).count()) {
        return Some(format!(
            "for {}, which tested the same programs as {} and had installed none yet",
            loser.name, winner.name
        ));
    }
    let ends_alike = overall.is_some_and(|it| it.margin.is_some_and(|margin| it.estimate.abs() < margin));
    (ends_alike && is_half(waiting().count())).then(|| {
        format!("for {}, which had installed no program yet, and does as well over a whole lineage", loser.name)
    })
}
