//! Whether a test of two frozen improvers ended before it could tell them apart, or told them apart only by ending.

use rsilab_record::{ArmRole, Side};

use super::claim::Objection;
use super::experiment::Experiment;
use crate::generations::Generation;
use crate::lineage::Lineage;
use crate::sides::Runs;
use crate::status::Status;

/// `revisions` has those that are under test, for each lineage.
pub fn too_short(experiment: &Experiment<'_>, status: Status, revisions: &[Vec<&Generation>]) -> Option<Objection> {
    let [new, old] = &[Side::New, Side::Old].map(|side| experiment.runs(side));
    let attempts = new.all().map(|run| run.spent.attempts).max()?;
    let acts_later = |revisions: &&Vec<&Generation>| {
        revisions.iter().filter_map(|revision| revision.attempts_to_differ).min().is_some_and(|wait| wait > attempts)
    };
    let reason = match status {
        Status::NoMeaningfulEffect if new.have_worked() && new.acted_like(old) => {
            format!("to reach the changed code: {} acted just like {}", new.name, old.name)
        }
        Status::NoMeaningfulEffect if 2 * revisions.iter().filter(acts_later).count() > revisions.len() => {
            format!("to reach the changed code: in development, that took over {attempts} attempts to act differently")
        }
        Status::Supported => only_installs_later(experiment, old, new, ArmRole::Frozen)?,
        Status::Harm => only_installs_later(experiment, new, old, ArmRole::Recursive)?,
        _ => return None,
    };
    Some(Objection::new(
        Status::Inconclusive,
        format!("The test may be too short {reason}."),
        "More attempts in the test.",
    ))
}

/// `role` is that of the arm in which the loser had a whole lineage. One that installs nothing there is simply worse.
fn only_installs_later(
    experiment: &Experiment<'_>,
    loser: &Runs<'_>,
    winner: &Runs<'_>,
    role: ArmRole,
) -> Option<String> {
    let is_waiting = |(loser, winner): &(&Lineage<'_>, &Lineage<'_>)| {
        loser.effort.has_tested
            && loser.effort.last_new_program == 0
            && loser.effort.fingerprint == winner.effort.fingerprint
    };
    let waiting = loser.all().zip(winner.all()).filter(is_waiting).count();
    let installs = |lineage: &Lineage<'_>| lineage.effort.last_new_program > lineage.effort.first_revision;
    let record = experiment.record;
    let installs_in_time =
        record.name_in_role(role).is_none_or(|arm| Runs::of_arm(record, arm).most(installs).is_some());
    (2 * waiting >= loser.all().count() && installs_in_time).then(|| {
        format!("for {}, which tested the same programs as {} and had installed none yet", loser.name, winner.name)
    })
}
