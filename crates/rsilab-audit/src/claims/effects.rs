//! Claims that compare arms on the final families.

use rsilab_record::{ArmName, ArmRole, ArmSpec, FindingCode};

use super::claim::Claim;
use super::context::{ClaimContext, UNFAIR_CONTROL_HINT};
use crate::contrasts::Contrast;
use crate::controls::has_standard_code;
use crate::scores::Scope;
use crate::status::Status;

/// The first is the primary one.
const CONTROLS: [ArmRole; 3] = [ArmRole::Frozen, ArmRole::Memory, ArmRole::FixedSearch];
const FINAL_FAMILIES: &str = "final families";
const DEFAULT_ARMS_HINT: &str = "Run the five default arms.";

impl ClaimContext<'_> {
    /// On the final families once they are assessed; until then, for description only, on the development families.
    fn contrast(&self, a: ArmName, b: Option<ArmName>) -> Option<Contrast> {
        let scope = if self.record.phases.assessed.is_some() { Scope::Final } else { Scope::Development };
        Contrast::between(self.record, a, b, scope)
    }

    /// Against the starting program: the recursive arm, or else the first that develops the scenario's own system.
    fn progress(&self) -> Option<Contrast> {
        let is_own = |role| !matches!(role, ArmRole::Reference | ArmRole::FixedSearch | ArmRole::Idle | ArmRole::Other);
        let plan = self.record.plan;
        let arm = plan.arm_in_role(ArmRole::Recursive).or_else(|| plan.arms.iter().find(|arm| is_own(arm.role)))?;
        self.contrast(arm.name, None)
    }

    fn recursive_against(&self, other: ArmName) -> Option<Contrast> {
        let recursive = self.record.name_in_role(ArmRole::Recursive).filter(|recursive| *recursive != other)?;
        self.contrast(recursive, Some(other))
    }

    pub(super) fn scientific_progress(&self) -> Claim {
        let progress = self.progress();
        let claim = match (self.unassessed(), &progress) {
            (Some(untested), _) => untested,
            (None, Some(contrast)) => Claim::from_contrast(contrast, FINAL_FAMILIES),
            (None, None) => no_own_arm(),
        };
        claim.with_contrasts(Vec::from_iter(progress))
    }

    pub(super) fn transfer(&self) -> Claim {
        if let Some(untested) = self.unassessed() {
            return untested;
        }
        let (Some(progress), Some(opened)) = (self.progress(), &self.record.phases.opened) else { return no_own_arm() };
        let plan = self.record.plan;
        let families = plan.held_out.families();
        let unexposed = crate::standing::unexposed_families(self.record);
        let is_unexposed: Vec<bool> = families.iter().map(|family| unexposed.contains(family)).collect();
        let count = is_unexposed.iter().filter(|is_unexposed| **is_unexposed).count();
        let unexposed_columns = |table: &[Vec<f64>]| -> Vec<Vec<f64>> {
            let keep = |(cell, is_unexposed): (&f64, &bool)| is_unexposed.then_some(*cell);
            table.iter().map(|row| row.iter().zip(&is_unexposed).filter_map(keep).collect()).collect()
        };
        let table = unexposed_columns(&progress.differences);
        let claim = match Contrast::of(plan, [&progress.a, &progress.b], Scope::Final, table, progress.evidence) {
            Some(contrast) if count >= 2 => {
                let contrast = contrast.with_earned(plan, unexposed_columns(&progress.earned));
                let mut claim = Claim::from_contrast(&contrast, "unexposed families");
                claim.reasons[0].insert_str(0, &format!("On {count} unexposed families, "));
                claim.with_contrasts(vec![contrast])
            }
            _ => {
                let reason = format!(
                    "Transfer needs two or more unexposed families, and this study has {count}. New seeds are not new \
                     problems."
                );
                Claim::new(Status::NotSupported, reason)
                    .settled_by("Final families that nobody has developed on, assessed or seen.")
            }
        };
        claim.with_evidence([opened.event])
    }

    pub(super) fn overall_effect(&self, recursion: Status) -> Claim {
        let arms = &self.record.plan.arms;
        let contrasts: Vec<Contrast> = arms.iter().filter_map(|arm| self.recursive_against(arm.name)).collect();
        let claim = self.unassessed().unwrap_or_else(|| self.effect_over_controls(&contrasts, recursion));
        claim.with_contrasts(contrasts)
    }

    fn effect_over_controls(&self, contrasts: &[Contrast], recursion: Status) -> Claim {
        let against = |role: ArmRole| {
            let name = self.record.name_in_role(role)?;
            contrasts.iter().find(|contrast| contrast.b == name.as_str())
        };
        let [primary, others @ ..] = CONTROLS;
        let Some(primary) = against(primary) else {
            return Claim::new(Status::NotTested, "It takes both a recursive and a frozen arm.")
                .settled_by(DEFAULT_ARMS_HINT);
        };
        let mut claim = Claim::from_contrast(primary, FINAL_FAMILIES);
        for role in others {
            claim = match against(role) {
                Some(contrast) => with_further_control(claim, contrast),
                None if claim.status == Status::Supported => {
                    claim.overruled(Status::Inconclusive, format!("The {role} control did not run."), DEFAULT_ARMS_HINT)
                }
                None => claim,
            };
        }
        claim.reasons.push(match against(ArmRole::Reference) {
            Some(contrast) => contrast.to_string(),
            None => "No reference method ran beside it.".to_owned(),
        });
        let has_searched =
            self.record.in_role(ArmRole::FixedSearch).any(|(_, lineage)| lineage.has_tested_other_programs);
        if against(ArmRole::FixedSearch).is_some() && !has_searched {
            claim.reasons[0] +=
                " The fixed search found nothing in the program to edit, so it is no stronger than the start.";
        }
        self.require_attribution(claim, recursion, &CONTROLS)
    }

    pub(super) fn external_tuning(&self, recursion: Status) -> Claim {
        let arm = self.record.name_in_role(ArmRole::ExternalTuning);
        let Some(contrast) = arm.and_then(|arm| self.recursive_against(arm)) else {
            let step = "Run with `recursive` and `external-tuning` among the arms.";
            return Claim::new(Status::NotTested, "No fixed external optimiser was compared.").settled_by(step);
        };
        let claim = self.unassessed().unwrap_or_else(|| {
            let claim = Claim::from_contrast(&contrast, FINAL_FAMILIES);
            self.require_attribution(claim, recursion, &[ArmRole::ExternalTuning])
        });
        claim.with_contrasts(vec![contrast])
    }

    /// A difference can be put down to recursion only if there was recursion, and the controls had a fair run.
    fn require_attribution(&self, claim: Claim, recursion: Status, roles: &[ArmRole]) -> Claim {
        let record = self.record;
        let controls: Vec<&ArmSpec> = roles.iter().filter_map(|role| record.plan.arm_in_role(*role)).collect();
        if let Some(arm) = controls.iter().find(|arm| self.findings.unmatched_budgets.contains(&arm.name)) {
            let reason =
                format!("The budget of {} does not match, so no difference can be put down to recursion.", arm.name);
            let step = "An improver that uses its budget in every arm, or a budget that binds on queries or steps.";
            return claim.overruled(Status::NotSupported, reason, step);
        }
        if let Some(arm) = controls.iter().find(|arm| self.findings.has_in(FindingCode::UndeclaredCode, arm.name)) {
            let reason = format!("The {} control ran other improvers' code, so it is no control.", arm.name);
            let step = "An improver that runs no other improver unless ctx.editable holds \"improver\".";
            return claim.overruled(Status::NotSupported, reason, step);
        }
        if recursion == Status::NotSupported {
            let reason = "There was no recursion to have an effect.";
            return claim.overruled(Status::NotSupported, reason, "See `recursive_use`.");
        }
        let in_role = |role| move |chain| record.has_role(chain, role);
        if matches!(claim.status, Status::Supported | Status::Inconclusive)
            && let Some(reason) = self.unfair_control(in_role(ArmRole::Recursive), in_role(roles[0]))
        {
            return claim.overruled(Status::NotSupported, reason, UNFAIR_CONTROL_HINT);
        }
        if claim.status != Status::Supported {
            return claim;
        }
        if let Some(arm) = controls.iter().find(|arm| !has_standard_code(arm)) {
            let reason = format!("The {} control is not a standard one, so beating it may show nothing.", arm.name);
            return claim.overruled(Status::Inconclusive, reason, "Report on the study with the rsilab that wrote it.");
        }
        if recursion != Status::Supported {
            return claim.overruled(Status::Inconclusive, "Recursive use is not established.", "See `recursive_use`.");
        }
        claim
    }
}

fn no_own_arm() -> Claim {
    Claim::new(Status::NotTested, "No arm developed the scenario's own system.")
        .settled_by("Add `recursive` or `frozen` to the arms.")
}

/// The claim needs a lead over every control, so a further one can only weaken it.
fn with_further_control(mut claim: Claim, contrast: &Contrast) -> Claim {
    let reason = contrast.to_string();
    let is_open = matches!(claim.status, Status::Supported | Status::Inconclusive);
    if is_open && !matches!(contrast.status, Status::Supported | Status::Inconclusive) {
        let step = format!("A system that does better than {}.", contrast.b);
        return claim.overruled(Status::NotSupported, reason, step);
    }
    if claim.status == Status::Supported
        && contrast.status == Status::Inconclusive
        && let Some(step) = Claim::from_contrast(contrast, FINAL_FAMILIES).would_settle
    {
        return claim.overruled(Status::Inconclusive, reason, step);
    }
    claim.reasons.push(reason);
    claim
}
