//! Claims that compare arms on the final families.

use rsilab_record::{ArmName, ArmRole, Chain, FindingCode};

use super::{Case, Claim, HEED, Status};
use crate::contrasts::{Contrast, Entrant, Scope};
use crate::controls::has_standard_code;

const CONTROLS: [ArmRole; 3] = [ArmRole::Frozen, ArmRole::Memory, ArmRole::FixedSearch];

impl Case<'_> {
    /// On the final families once they are assessed; until then, for description only, on the development families.
    fn contrast(&self, a: ArmName, b: Entrant) -> Option<Contrast> {
        let scope = if self.record.phases.assessed.is_some() { Scope::Final } else { Scope::Development };
        Contrast::between(self.record, Entrant::Arm(a), b, scope)
    }

    /// For the recursive arm, or else the first that develops the scenario's own system.
    fn progress(&self) -> Option<Contrast> {
        let is_own = |role| !matches!(role, ArmRole::Reference | ArmRole::FixedSearch | ArmRole::Idle | ArmRole::Other);
        let plan = self.record.plan;
        let arm = plan.arm_in_role(ArmRole::Recursive).or_else(|| plan.arms.iter().find(|arm| is_own(arm.role)))?;
        self.contrast(arm.name, Entrant::Start)
    }

    /// The recursive arm against another.
    fn against(&self, other: ArmName) -> Option<Contrast> {
        let recursive = self.record.name_in_role(ArmRole::Recursive).filter(|recursive| *recursive != other)?;
        self.contrast(recursive, Entrant::Arm(other))
    }

    pub(super) fn scientific_progress(&self) -> Claim {
        let progress = self.progress();
        let tested = || progress.as_ref().map(|contrast| Claim::from_contrast(contrast, "final families"));
        self.unassessed().or_else(tested).unwrap_or_else(no_own_arm).showing(Vec::from_iter(progress))
    }

    pub(super) fn transfer(&self) -> Claim {
        let (Some(progress), Some(opened), None) = (self.progress(), &self.record.phases.opened, self.unassessed())
        else {
            return self.unassessed().unwrap_or_else(no_own_arm);
        };
        let families = self.record.plan.held_out.families();
        let fresh: Vec<bool> =
            families.iter().map(|family| opened.unexposed.iter().any(|name| name == family)).collect();
        let keep = |row: &Vec<f64>| row.iter().zip(&fresh).filter_map(|(cell, fresh)| fresh.then_some(*cell)).collect();
        let (table, count) =
            (progress.differences.iter().map(keep).collect(), fresh.iter().filter(|fresh| **fresh).count());
        let claim = match Contrast::of(
            self.record.plan,
            [&progress.a, &progress.b],
            Scope::Final,
            table,
            progress.evidence,
        ) {
            Some(contrast) if count >= 2 => {
                let contrast = contrast.held_to(self.record.plan, progress.earned.iter().map(keep).collect());
                let mut claim = Claim::from_contrast(&contrast, "unexposed families");
                claim.reasons[0] = format!("On {count} unexposed families, {}", claim.reasons[0]);
                claim.showing(vec![contrast])
            }
            _ => {
                let reason = format!(
                    "Transfer needs two or more unexposed families, and this study has {count}. New seeds are not new problems."
                );
                Claim::new(Status::NotSupported, reason)
                    .settled_by("Final families that nobody has developed on, assessed or seen.")
            }
        };
        claim.resting_on([opened.event])
    }

    pub(super) fn overall_effect(&self, recursion: Status) -> Claim {
        let contrasts: Vec<Contrast> = self.record.plan.arms.iter().filter_map(|arm| self.against(arm.name)).collect();
        let against = |role: ArmRole| {
            let name = self.record.name_in_role(role)?;
            contrasts.iter().find(|contrast| contrast.b == name.as_str())
        };
        let claim = match (self.unassessed(), against(ArmRole::Frozen)) {
            (Some(untested), _) => untested,
            (None, None) => Claim::new(Status::NotTested, "It takes both a recursive and a frozen arm.")
                .settled_by("Run the five default arms."),
            (None, Some(primary)) => {
                let mut claim = Claim::from_contrast(primary, "final families");
                for arm in CONTROLS.into_iter().skip(1) {
                    claim = match against(arm) {
                        None if claim.status == Status::Supported => claim.overruled(
                            Status::Inconclusive,
                            format!("The {arm} control did not run."),
                            "Run the five default arms.",
                        ),
                        Some(other)
                            if other.status != Status::Supported
                                && matches!(claim.status, Status::Supported | Status::Inconclusive) =>
                        {
                            weakened(claim, other)
                        }
                        other => {
                            claim.reasons.extend(other.map(Contrast::in_words));
                            claim
                        }
                    };
                }
                claim.reasons.push(
                    against(ArmRole::Reference)
                        .map_or("No reference method ran beside it.".to_owned(), Contrast::in_words),
                );
                if against(ArmRole::FixedSearch).is_some()
                    && !self.record.in_role(ArmRole::FixedSearch).any(|(_, lineage)| lineage.searched)
                {
                    claim.reasons[0] +=
                        " The fixed search found nothing in the program to edit, so it is no stronger than the start.";
                }
                self.attributable(claim, recursion, &CONTROLS)
            }
        };
        claim.showing(contrasts)
    }

    pub(super) fn external_tuning(&self, recursion: Status) -> Claim {
        let Some(contrast) = self.record.name_in_role(ArmRole::ExternalTuning).and_then(|arm| self.against(arm)) else {
            let step = "Run with `recursive` and `external-tuning` among the arms.";
            return Claim::new(Status::NotTested, "No fixed external optimiser was compared.").settled_by(step);
        };
        let tested = || {
            self.attributable(Claim::from_contrast(&contrast, "final families"), recursion, &[ArmRole::ExternalTuning])
        };
        self.unassessed().unwrap_or_else(tested).showing(vec![contrast])
    }

    /// A difference can be put down to recursion only if there was recursion, and the controls had a fair run.
    fn attributable(&self, claim: Claim, recursion: Status, roles: &[ArmRole]) -> Claim {
        let of = |role: ArmRole| move |chain| matches!(chain, Chain::Develop { arm, .. } if Some(arm) == self.record.name_in_role(role));
        let controls: Vec<ArmName> = roles.iter().filter_map(|role| self.record.name_in_role(*role)).collect();
        let mut specs = roles.iter().filter_map(|role| self.record.plan.arm_in_role(*role));
        let unknown = specs.find(|arm| !has_standard_code(arm)).filter(|_| claim.status == Status::Supported);
        let favours = matches!(claim.status, Status::Supported | Status::Inconclusive);
        if let Some(arm) = controls.iter().find(|arm| self.faults.unmatched.contains(*arm)) {
            let step = "An improver that uses its budget in every arm, or a budget that binds on queries or steps.";
            claim.overruled(
                Status::NotSupported,
                format!("The budget of {arm} does not match, so no difference can be put down to recursion."),
                step,
            )
        } else if let Some(arm) = controls.iter().find(|arm| self.faults.has_in(FindingCode::UndeclaredCode, **arm)) {
            let step = "An improver that runs no other improver unless ctx.editable holds \"improver\".";
            claim.overruled(
                Status::NotSupported,
                format!("The {arm} control ran other improvers' code, so it is no control."),
                step,
            )
        } else if recursion == Status::NotSupported {
            claim.overruled(Status::NotSupported, "There was no recursion to have an effect.", "See `recursive_use`.")
        } else if let Some(reason) = self.unfair_control(of(ArmRole::Recursive), of(roles[0])).filter(|_| favours) {
            claim.overruled(Status::NotSupported, reason, HEED)
        } else if let Some(arm) = unknown {
            let reason = format!("The {} control is not a standard one, so beating it may show nothing.", arm.name);
            claim.overruled(Status::Inconclusive, reason, "Report on the study with the rsilab that wrote it.")
        } else if claim.status == Status::Supported && recursion != Status::Supported {
            claim.overruled(Status::Inconclusive, "Recursive use is not established.", "See `recursive_use`.")
        } else {
            claim
        }
    }
}

fn no_own_arm() -> Claim {
    Claim::new(Status::NotTested, "No arm developed the scenario's own system.")
        .settled_by("Add `recursive` or `frozen` to the arms.")
}

/// The claim needs all of its contrasts, and this one is not in its favour.
fn weakened(mut claim: Claim, other: &Contrast) -> Claim {
    let step = Claim::from_contrast(other, "final families").would_settle;
    match (other.status, step) {
        (Status::Inconclusive, Some(step)) if claim.status == Status::Supported => {
            claim.overruled(Status::Inconclusive, other.in_words(), step)
        }
        (Status::Inconclusive, _) => {
            claim.reasons.push(other.in_words());
            claim
        }
        _ => claim.overruled(
            Status::NotSupported,
            other.in_words(),
            format!("A system that does better than {}.", other.b),
        ),
    }
}
