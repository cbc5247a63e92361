//! Whether a compared system is broken, so that it is reported as that and never as a rival that lost.

use rsilab_record::{ArmName, FailureKind};

use crate::arms;
use crate::contrasts::Contrast;
use crate::record::Record;
use crate::scores::Scope;
use crate::sides::{BROKEN_FAILURE_SHARE, Runs};

/// Says how a system is broken, if it is. The scenario's own start never is: it may well fail on a hard task.
pub fn fault(record: &Record<'_>, arm: ArmName) -> Option<String> {
    let spec = record.plan.arm(arm)?;
    if spec.is_fixed() && spec.shares_program(&record.plan.start) {
        return None;
    }
    let failure_rate = arms::program_summary(record, Some(arm)).failure_rate.unwrap_or_default();
    let failing = || {
        let scores = record.arm_scores(Some(arm), Scope::Development).unwrap_or_default();
        let error = scores.iter().find_map(|scores| scores.first_error.as_deref());
        format!("The program of {arm} failed in {:.0}% of its runs.{}", 100.0 * failure_rate, further(error))
    };
    let in_search = if spec.is_fixed() { None } else { broken_search(record, arm) };
    in_search.or_else(|| (failure_rate >= BROKEN_FAILURE_SHARE).then(failing))
}

/// What a reader should know of a system that works, but not as its author meant.
pub fn caveats(runs: &Runs<'_>) -> Vec<String> {
    let (name, all) = (&runs.name, runs.all().count());
    let crashes = runs.most(|lineage| lineage.effort.first_crash.is_some());
    let crashes = crashes.map(|count| format!("In {count} of {all} lineages, {name} lost an attempt.{}", how(runs)));
    let repeats = runs.are_one_run().then(|| {
        format!("All {all} lineages of {name} were the same run, so if it fixes its own seed, this holds for that seed only.")
    });
    crashes.into_iter().chain(repeats).collect()
}

/// Says how a system failed to search, if it did in at least half of its lineages.
fn broken_search(record: &Record<'_>, arm: ArmName) -> Option<String> {
    let runs = &Runs::of_arm(record, arm);
    let (all, how) = (runs.all().count(), how(runs));
    if let Some(count) = runs.most(|lineage| lineage.effort.commits == 0) {
        Some(format!("{arm} never committed, in {count} of {all} lineages.{how}"))
    } else if !runs.have_tried(1) && !learns_through_history(record, arm, runs) {
        Some(format!(
            "{arm} never tried another program, in most of its lineages, nor did a history change its score.{how}"
        ))
    } else if runs.most(|it| it.effort.has_tested && !it.effort.has_tested_one_that_ran).is_some() {
        let error = further(runs.all().find_map(|lineage| lineage.effort.first_candidate_error.as_deref()));
        Some(format!("Every program that {arm} tried failed to run, in most of its lineages.{error}"))
    } else if let Some(count) = runs.most(|lineage| lineage.has_lost_its_work()) {
        Some(format!("{arm} tested a better program and never installed one, in {count} of {all} lineages.{how}"))
    } else {
        let share = runs.failure_share();
        (share >= BROKEN_FAILURE_SHARE).then(|| format!("{arm} failed in {:.0}% of its attempts.{how}", 100.0 * share))
    }
}

/// Whether its history made the starting program score otherwise: at all on the same seeds, or beyond chance if that
/// samples a model.
fn learns_through_history(record: &Record<'_>, arm: ArmName, runs: &Runs<'_>) -> bool {
    let shares_program = record.plan.arm(arm).is_some_and(|arm| arm.shares_program(&record.plan.start));
    if !shares_program || runs.most(|lineage| lineage.effort.has_installed_history).is_none() {
        return false;
    }
    let is_sampled = record.arm_scores(None, Scope::Development).iter().flatten().any(|scores| scores.cost.tokens > 0);
    Contrast::between(record, arm, None, Scope::Development).is_some_and(|contrast| {
        if is_sampled { contrast.leans() } else { contrast.differences.iter().flatten().any(|gain| *gain != 0.0) }
    })
}

/// An error's own words, as a sentence.
pub fn first_error(message: &str) -> String {
    let stop = if message.ends_with(['.', '?', '!']) { "" } else { "." };
    let hint =
        " The sandbox has no network: let the client take its address from $OPENAI_BASE_URL or $ANTHROPIC_BASE_URL.";
    format!("Its first error: {message}{stop}{}", if message.contains("APIConnectionError") { hint } else { "" })
}

fn further(error: Option<&str>) -> String {
    error.map_or(String::new(), |message| format!(" {}", first_error(message)))
}

fn how(runs: &Runs<'_>) -> String {
    match runs.all().find_map(|lineage| lineage.effort.first_crash.as_ref()) {
        Some(crash) if crash.kind == FailureKind::TimedOut => " It hung, until its time ran out.".to_owned(),
        other => further(other.map(|crash| crash.message.as_str())),
    }
}
