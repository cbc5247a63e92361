//! The verdict on each claim. Every path to `supported` is spelled out; anything else falls to a weaker status.

mod ability;
mod branches;
mod broken;
mod budget;
mod claim;
mod comparison;
mod context;
mod cut_off;
mod effects;
mod experiment;
mod fixed_seed;
mod gate;
mod mechanism;
mod progress;
mod rare_families;
mod replay;
mod retuned;
mod short_test;
mod trust;
mod unseen;

use std::collections::BTreeMap;

use rsilab_record::{Chain, ClaimName, FindingCode};

pub use self::claim::Claim;
pub use self::context::ClaimContext;
use crate::status::Status;

pub fn decide(context: &ClaimContext<'_>) -> BTreeMap<ClaimName, Claim> {
    let record = context.record;
    let final_families =
        format!("{} final families, at this budget and from this start.", record.plan.held_out.families().len());
    let unseen_families =
        "The final families that the ledger shows nobody had met, at this budget and from this start.";
    let scopes = [
        (ClaimName::ScientificReplay, "The starting program on the development families."),
        (ClaimName::ScientificProgress, &final_families),
        (ClaimName::RecursiveUse, "The mechanism only: it says nothing of benefit."),
        (ClaimName::ActualExecution, "The record as it was signed; `rsilab verify --replay` runs it again."),
        (
            ClaimName::ImprovementAbility,
            "The last improver against the first, both frozen, in the unexposed workspaces.",
        ),
        (ClaimName::OverallEffect, unseen_families),
        (ClaimName::Transfer, "Families like the final ones that the ledger shows nobody had met."),
        (ClaimName::AssessmentIntegrity, "What the runner can see: not what people knew, which the standing covers."),
        (ClaimName::RevisionEffect, "The revisions that were branched, on the development families only."),
        (ClaimName::ExternalTuning, unseen_families),
    ];
    let compared =
        if record.plan.held_out.cases.is_empty() { "This task alone, at this budget." } else { unseen_families };
    let comparison = (!record.plan.compared.is_empty()).then_some((ClaimName::Comparison, compared));
    let mut claims = BTreeMap::new();
    for (name, scope) in scopes.into_iter().chain(comparison) {
        let mut claim = overrule_for_study_faults(context, name, context.with_budget(name, test(context, name)));
        if !record.can_be_replayed() && !record.scores_withheld && claim.status != Status::NotTested {
            claim.reasons[0] += " This is the signer's word: the bundle cannot be replayed.";
        }
        claim.scope = scope.to_owned();
        if name == ClaimName::ActualExecution && record.plan.code().any(|code| code.runtime.has_own_loop()) {
            claim.scope += " That is at the level `scores`, without the search of a system with its own loop.";
        }
        claims.insert(name, claim);
    }
    claims
}

/// The chains that the gains so far call for, to show whether the new logic made them.
pub fn follow_ups(context: &ClaimContext<'_>) -> Vec<Chain> {
    if context.record.is_sealed {
        return Vec::new();
    }
    let on_final_families = context.record.phases.opened.is_some() && context.record.phases.assessed.is_none();
    let mut chains = context.branch_follow_ups();
    if on_final_families {
        chains.extend(context.arm_follow_ups().into_iter().chain(context.ability_follow_ups()));
    }
    chains
}

fn test(context: &ClaimContext<'_>, name: ClaimName) -> Claim {
    // Nobody can replay such a bundle, so a forged one would earn any verdict that was given here.
    if context.record.scores_withheld {
        return Claim::new(Status::Inconclusive, "The evidence for a verdict is withheld from this bundle.")
            .settled_by("A whole bundle, from its signer.");
    }
    match name {
        ClaimName::ScientificReplay => context.scientific_replay(),
        ClaimName::ScientificProgress => context.scientific_progress(),
        ClaimName::RecursiveUse => context.recursive_use(),
        ClaimName::ActualExecution => context.actual_execution(),
        ClaimName::ImprovementAbility => context.improvement_ability(),
        ClaimName::OverallEffect => context.overall_effect(),
        ClaimName::Transfer => context.transfer(),
        ClaimName::AssessmentIntegrity => context.assessment_integrity(),
        ClaimName::RevisionEffect => context.revision_effect(),
        ClaimName::ExternalTuning => context.external_tuning(),
        ClaimName::Comparison => context.comparison(),
    }
}

/// Applies what outranks any claim's own test, gravest first.
fn overrule_for_study_faults(context: &ClaimContext<'_>, name: ClaimName, claim: Claim) -> Claim {
    let ClaimContext { record, findings, .. } = context;
    let rests_on_split =
        !matches!(name, ClaimName::ScientificReplay | ClaimName::RecursiveUse | ClaimName::ActualExecution);
    let is_tested = claim.status != Status::NotTested;
    if findings.is_breached && rests_on_split {
        let reason = "Protected outcomes reached development: see the findings.";
        return claim.overruled(Status::Invalid, reason, "A new study, with new final families.");
    }
    if findings.has(FindingCode::RecordMismatch) {
        let reason = "The record does not reconcile: see the findings.";
        return claim.overruled(Status::Invalid, reason, "An intact copy of the record, or a new run.");
    }
    if findings.has(FindingCode::GroupLeakage) && rests_on_split {
        let reason = "Related groups lie on both sides of the split.";
        let step = "Put related groups in one family, and run a new study.";
        return claim.overruled(Status::Invalid, reason, step).with_evidence(record.phases.locked);
    }
    if record.plan.task.is_unisolated && rests_on_split && is_tested && name != ClaimName::AssessmentIntegrity {
        let reason = "The candidate could read its evaluator, so the scores prove nothing.";
        return claim.overruled(Status::Invalid, reason, "See `assessment_integrity`.");
    }
    if is_tested && !record.is_finished() {
        let reason = "The study is unfinished, so nobody has signed it.";
        return claim.overruled(Status::Inconclusive, reason, "Run the command that was stopped again.");
    }
    // A comparison rests on unseen families, as transfer does.
    let listed_as = if name == ClaimName::Comparison { ClaimName::Transfer } else { name };
    if matches!(claim.status, Status::Supported | Status::NoMeaningfulEffect)
        && let Some(unknown) = record.plan.unknowns.iter().find(|unknown| unknown.blocks.contains(&listed_as))
    {
        let reason = format!("The scenario gives `{}` as unknown.", unknown.field);
        return claim.overruled(Status::Inconclusive, reason, "Fill it in, and run a new study.");
    }
    claim
}
