//! What every form of the report says in the same words.

use rsilab_audit::{Contrast, Status};
use rsilab_record::{ArmRole, ArmSpec, ClaimName, Direction};

use crate::AuditedStudy;

/// What a reader must know before anything else.
pub fn alarm(study: &AuditedStudy) -> Option<&'static str> {
    if study.is_damaged() {
        Some("DAMAGED: this record does not reconcile, so no figure below can be trusted.")
    } else if !study.audit.finished {
        Some("UNFINISHED: a command is still running, or was stopped. The same command again finishes it.")
    } else if study.audit.scores_withheld {
        Some("WITHHELD: this bundle holds no score and no code, so it gives no verdict. The rest is its signer's word.")
    } else {
        None
    }
}

pub fn name(study: &AuditedStudy) -> &str {
    study.provenance.as_ref().map_or("study", |provenance| &provenance.scenario_id)
}

pub fn outcome(study: &AuditedStudy) -> String {
    let task = &study.plan.task;
    let unit = task.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"));
    let better = if task.direction == Direction::Maximize { "higher" } else { "lower" };
    format!("{}{unit}, {better} is better", task.outcome)
}

pub fn design(study: &AuditedStudy) -> String {
    let lineages = study.plan.lineages;
    let development = study.audit.families.development.len();
    let held_out = study.audit.families.held_out.len();
    format!(
        "{}. Lineages in each arm: {lineages}. Families: {development} development, {held_out} final.",
        outcome(study)
    )
}

/// The headline claims come first.
pub const QUESTIONS: [(ClaimName, &str); 11] = [
    (ClaimName::Comparison, "Does the first system beat the others, at the same cost?"),
    (ClaimName::OverallEffect, "Did rewriting the improver pay, at the same budget?"),
    (ClaimName::RecursiveUse, "Did a revised improver really take over?"),
    (ClaimName::ScientificProgress, "Did the program get better?"),
    (ClaimName::Transfer, "Does that hold on problems that nobody had met?"),
    (ClaimName::ImprovementAbility, "Is the last improver better at improving than the first?"),
    (ClaimName::AssessmentIntegrity, "Were the judge and the final problems out of reach?"),
    (ClaimName::ActualExecution, "Does the record add up?"),
    (ClaimName::ScientificReplay, "Does the starting program give the same scores again?"),
    (ClaimName::RevisionEffect, "Did one particular revision help?"),
    (ClaimName::ExternalTuning, "Does it beat tuning the improver from outside?"),
];

pub fn answer(status: Status) -> &'static str {
    match status {
        Status::Supported => "Yes",
        Status::NotSupported => "Not shown",
        Status::NoMeaningfulEffect => "No meaningful effect",
        Status::Harm => "It did harm",
        Status::Inconclusive => "Cannot tell",
        Status::NotTested => "Not tested",
        Status::Invalid => "Evidence invalid",
    }
}

/// The first system against its rivals and its start, and the recursive arm against each control.
pub fn main_contrasts(study: &AuditedStudy) -> Vec<&Contrast> {
    let names = [ClaimName::Comparison, ClaimName::ScientificProgress, ClaimName::OverallEffect];
    let mut shown: Vec<&Contrast> = Vec::new();
    for contrast in names.iter().filter_map(|name| study.audit.claims.get(name)).flat_map(|claim| &claim.contrasts) {
        let is_same = |other: &&Contrast| {
            other.a == contrast.a && (other.b == contrast.b || (other.b == "start" && contrast.b == "baseline"))
        };
        shown.extend((!shown.iter().any(is_same)).then_some(contrast));
    }
    shown
}

pub fn versus(contrast: &Contrast) -> String {
    format!("{} vs {}", contrast.a, if contrast.b == "baseline" { "starting program" } else { &contrast.b })
}

pub fn gains(study: &AuditedStudy, first: &Contrast) -> String {
    let is_final = first.scope == rsilab_audit::Scope::Final;
    let families = match (is_final, study.audit.claims.get(&ClaimName::Comparison)) {
        (true, _) => "final families",
        (false, Some(comparison)) if comparison.status != Status::NotTested => "task, with fresh seeds",
        (false, _) => "development families (descriptive only)",
    };
    format!("Gains on the {families}, with {}% intervals", level(study))
}

pub fn level(study: &AuditedStudy) -> f64 {
    (1e4 * (1.0 - study.plan.analysis.tested_alpha())).round() / 100.0
}

/// Says what an arm is, if its name does not.
pub fn own_arm(arm: &ArmSpec) -> Option<String> {
    let ArmSpec { name, role, description, .. } = arm;
    match role {
        ArmRole::Other => Some(format!("{name} ({description}) has the role other, and decides no claim.")),
        ArmRole::Ablation | ArmRole::Idle | ArmRole::System => None,
        _ => (name.as_str() != role.to_string()).then(|| format!("{name} is the {role} arm.")),
    }
}
