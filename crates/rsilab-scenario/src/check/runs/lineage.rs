//! Whether a run's attempts form one unbroken lineage.

use std::collections::HashSet;

use rsilab_input::wording::quoted;
use rsilab_record::FindingCode::RecordMismatch;

use super::Run;
use super::attempt::Attempt;
use crate::check::Findings;
use crate::check::lenient::name;

pub fn check(run: &Run, findings: &mut Findings) {
    ids(run, findings);
    versions(run, findings);
    for attempt in run.attempts.iter().filter(|_| run.is_own) {
        let failed = attempt.node.get("decision_and_installation.decision").and_then(name) == Some("failed");
        if failed
            && attempt.outputs.is_some_and(|outputs| outputs.get("failures").is_none_or(|all| all.items().is_empty()))
        {
            mismatch(attempt, "outputs_failures_and_costs", "the attempt failed, but no failure is listed", findings);
        }
    }
}

pub fn mismatch(attempt: &Attempt, key: &str, cause: impl AsRef<str>, findings: &mut Findings) {
    let hint = "An attempt is missing or a record was altered; export the run again.";
    findings.fault(RecordMismatch, attempt.node.place_of(key), format!("{}. {hint}", cause.as_ref()));
}

/// An id as a stem and a counter. A long run of digits is a time or a hash.
fn numbered(id: &str) -> Option<(&str, u32)> {
    let stem = id.trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((stem, id[stem.len()..].parse().ok().filter(|&number| number < 10_000_000)?))
}

fn ids(run: &Run, findings: &mut Findings) {
    let mut seen = HashSet::new();
    let first = run.attempts.first().and_then(|attempt| numbered(attempt.id?));
    let mut expected = if run.is_own { first.map(|(stem, _)| (stem, 1)) } else { first };
    for attempt in &run.attempts {
        let Some(id) = attempt.id else {
            expected = None;
            continue;
        };
        if !seen.insert(id) {
            mismatch(attempt, "attempt_id", format!("the attempt id {} is used twice", quoted(id)), findings);
        } else if let Some((stem, due)) = expected
            && numbered(id).map_or(run.is_own, |(own, number)| if own == stem { number != due } else { run.is_own })
        {
            mismatch(
                attempt,
                "attempt_id",
                format!("attempt {} comes where number {due} is due", quoted(id)),
                findings,
            );
        }
        expected = numbered(id).map(|(stem, number)| (stem, number + 1));
    }
}

fn versions(run: &Run, findings: &mut Findings) {
    let mut previous = run.root.get("condition_and_reset.system_version").and_then(name);
    let mut known: HashSet<&str> = previous.into_iter().collect();
    let mut after_rollback = false;
    let mut after_rejection = false;
    for attempt in &run.attempts {
        let decision = &attempt.decision;
        if let Some((parent, previous)) = attempt.parent_version.zip(previous).filter(|(a, b)| a != b) {
            // A rollback pairs an earlier improver with the present program, which may be a version not yet seen.
            let may_return = !run.is_own && (after_rejection || decision.branched || decision.rolled_back);
            if !(after_rollback || may_return && known.contains(parent)) {
                let cause =
                    format!("the parent version is {}, but the one before is {}", quoted(parent), quoted(previous));
                mismatch(attempt, "parent_system_version", cause, findings);
            }
        }
        let moved = attempt.version.zip(attempt.parent_version).is_some_and(|(after, before)| after != before);
        if run.is_own && moved && decision.installed == Some(false) && !decision.rolled_back {
            mismatch(attempt, "system_version", "the version changes though nothing was installed", findings);
        }
        known.extend(attempt.version.into_iter().chain(attempt.parent_version));
        // If this record already names the restored improver, the next one must follow on from it as usual.
        after_rollback =
            decision.rolled_back && decision.rolled_back_to.is_none_or(|target| attempt.improver != Some(target));
        (previous, after_rejection) = (attempt.version, decision.installed == Some(false));
    }
}
