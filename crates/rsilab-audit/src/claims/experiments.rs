//! Claims that compare an old and a new improver, both frozen: the ability test and branches.

use rsilab_record::{AbilityPlan, ArmRole, Branch, Chain, EventId, Side};
use rsilab_stats::{holm, mean};

use super::claim::Claim;
use super::context::{ClaimContext, UNFAIR_CONTROL_HINT};
use crate::contrasts::Contrast;
use crate::generations::Generation;
use crate::scores::{Scope, Scores};
use crate::status::Status;

/// Of several branches, the one whose status comes first here decides the claim.
const PRECEDENCE: [Status; 5] =
    [Status::Supported, Status::Harm, Status::Inconclusive, Status::NoMeaningfulEffect, Status::NotSupported];

impl ClaimContext<'_> {
    /// The new and the old side's scores.
    fn pair(&self, chain: impl Fn(Side) -> Chain) -> Option<(&Scores, &Scores)> {
        self.record.scores(chain(Side::New)).zip(self.record.scores(chain(Side::Old)))
    }

    pub(super) fn improvement_ability(&self) -> Claim {
        let plan = self.record.plan;
        let Some(ability) = plan.ability.as_ref().filter(|_| plan.has_role(ArmRole::Recursive)) else {
            let step = "A recursive arm, and `improvement_test_workspaces` with at least four final families.";
            return Claim::new(Status::NotTested, "The plan has no ability test.").settled_by(step);
        };
        if let Some(untested) = self.unassessed() {
            return untested;
        }
        let Some(contrast) = self.ability_contrast(ability) else {
            return Claim::new(Status::NotTested, "The ability test has no results.");
        };
        let mut claim = Claim::from_contrast(&contrast, "workspaces");
        let on = |wanted: Side| move |chain| matches!(chain, Chain::Ability { side, .. } if side == wanted);
        if self.recursive_generations().all(Generation::is_cosmetic) {
            let reason = "No lineage ends with an improver that differs from the first in more than form.";
            claim = claim.overruled(Status::NotSupported, reason, "See `recursive_use`.");
        } else if let Some(reason) = self.unfair_control(on(Side::New), on(Side::Old)) {
            claim = claim.overruled(Status::NotSupported, reason, UNFAIR_CONTROL_HINT);
        }
        claim.with_contrasts(vec![contrast])
    }

    /// By lineage and workspace. `None` until every cell is there.
    fn ability_contrast(&self, ability: &AbilityPlan) -> Option<Contrast> {
        let plan = self.record.plan;
        let mut gains = Vec::new();
        let mut earned = Vec::new();
        let mut evidence = Vec::new();
        for lineage in 0..plan.lineages {
            let workspaces = 0..ability.workspaces.len() as u32;
            let pairs = workspaces.map(|workspace| self.pair(|side| Chain::Ability { lineage, workspace, side }));
            let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
            let cell = |by_family: Vec<f64>| mean(by_family).unwrap_or_default();
            gains.push(pairs.iter().map(|(new, old)| cell(new.gains_over(old))).collect());
            earned.push(pairs.iter().map(|(new, old)| cell(new.earned_gains_over(old, plan))).collect());
            evidence.extend(pairs.iter().flat_map(|(new, old)| [new.event, old.event]));
        }
        let contrast = Contrast::of(plan, ["last improver", "first improver"], Scope::Final, gains, evidence)?;
        Some(contrast.with_earned(plan, earned))
    }

    pub(super) fn revision_effect(&self) -> Claim {
        let branches = &self.record.phases.branches;
        let mut contrasts = Vec::new();
        for ((declared, branch), number) in branches.iter().zip(0..) {
            let Some(contrast) = self.branch_contrast(*declared, branch, number) else {
                return Claim::new(Status::Inconclusive, "A branch was stopped before its end.")
                    .settled_by("Run the same `rsilab branch` command again.");
            };
            contrasts.push(contrast);
        }
        apply_holm(&mut contrasts, self.record.plan.analysis.alpha);
        let mut objections = Vec::new();
        for ((contrast, (_, branch)), number) in contrasts.iter_mut().zip(branches).zip(0..) {
            if contrast.status == Status::Supported
                && let Some(objection) = self.objection_to_branch(branch, number)
            {
                objections.push(format!("{}: {objection}", contrast.a));
                contrast.status = Status::NotSupported;
            }
        }

        let first_with = |status| contrasts.iter().position(|contrast| contrast.status == status);
        let Some(deciding) = PRECEDENCE.into_iter().find_map(first_with) else {
            return Claim::new(Status::NotTested, "No revision was branched.")
                .settled_by("`rsilab branch`, for one generation.");
        };
        let mut claim = Claim::from_contrast(&contrasts[deciding], "development families");
        claim.reasons[0].insert_str(0, "On the development families, ");
        let others = contrasts.iter().enumerate().filter(|(position, _)| *position != deciding);
        claim.reasons.extend(others.map(|(_, contrast)| contrast.to_string()));
        if claim.status == Status::NotSupported && !objections.is_empty() {
            let step = "Branch a generation that changed the mechanism.";
            claim = claim.overruled(Status::NotSupported, objections.join(" "), step);
        }
        if contrasts.len() > 1 {
            let count = contrasts.len();
            claim.reasons.push(format!("The {count} p-values carry Holm's correction; the intervals do not."));
        }
        claim.with_contrasts(contrasts)
    }

    /// `None` if the branch was stopped before its end.
    fn branch_contrast(&self, declared: EventId, branch: &Branch, number: u32) -> Option<Contrast> {
        let pairs = (0..branch.repeats).map(|repeat| self.pair(|side| Chain::Branch { branch: number, repeat, side }));
        let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
        let name = format!("generation {} of {}", branch.generation, self.record.branched_chain(branch)?);
        let mut contrast = Contrast::of_pairs(self.record.plan, [&name, "its parent"], Scope::Development, &pairs)?;
        contrast.evidence.insert(0, declared);
        Some(contrast)
    }

    /// Why a lead in this branch cannot be put down to the revision.
    fn objection_to_branch(&self, branch: &Branch, number: u32) -> Option<String> {
        let chain = self.record.branched_chain(branch)?;
        let mut of_lineage = self.generations.iter().filter(|generation| generation.lineage == chain);
        if of_lineage.any(|found| found.generation == branch.generation && found.is_cosmetic()) {
            return Some("It differs from its parent only in form, which can cause no benefit.".to_owned());
        }
        let on = |wanted| move |chain| matches!(chain, Chain::Branch { branch, side, .. } if branch == number && side == wanted);
        self.unfair_control(on(Side::New), on(Side::Old))
    }
}

/// Every branch ever run counts, so trying revisions until one wins gains nothing.
fn apply_holm(contrasts: &mut [Contrast], alpha: f64) {
    let unadjusted: Vec<f64> = contrasts.iter().map(|contrast| contrast.p.unwrap_or(1.0)).collect();
    for (contrast, p) in contrasts.iter_mut().zip(holm(&unadjusted)) {
        contrast.p = contrast.p.map(|_| p);
        if p >= alpha && matches!(contrast.status, Status::Supported | Status::Harm) {
            contrast.status = Status::Inconclusive;
        }
    }
}
