//! The claim that the last improver is better at improving than the first, both frozen, on unseen workspaces.

use rsilab_record::{AbilityPlan, ArmRole, Chain, Change, Revision, Side};

use super::claim::Claim;
use super::context::ClaimContext;
use super::gate::{Experiment, frozen_test_objection};
use super::retuned::{RETUNED, retuned_did_not_run};
use super::unseen::Unseen;
use crate::contrasts::Contrast;
use crate::gains::Gain;
use crate::generations::{Generation, LateReviews, Mechanism};
use crate::scores::Scope;
use crate::sides::Runs;
use crate::status::Status;

fn name(side: Side) -> &'static str {
    match side {
        Side::Old => "first improver",
        Side::New => "last improver",
        Side::Retuned | Side::Rewound => RETUNED,
    }
}

impl ClaimContext<'_> {
    fn ability_plan(&self) -> Option<&AbilityPlan> {
        self.record.plan.ability.as_ref().filter(|_| self.record.plan.has_role(ArmRole::Recursive))
    }

    pub(super) fn improvement_ability(&self) -> Claim {
        let plan = self.record.plan;
        let Some(ability) = self.ability_plan() else {
            let step = "A recursive arm, and `improvement_test_workspaces` with at least four final families.";
            return Claim::new(Status::NotTested, "The plan has no ability test.").settled_by(step);
        };
        if let Some(untested) = self.unassessed() {
            return untested;
        }
        let unseen = Unseen::workspaces(self.record, ability);
        let controls = if self.has_retuned() { &[Side::Old, Side::Retuned][..] } else { &[Side::Old] };
        let contrasts: Option<Vec<_>> = controls.iter().map(|side| self.ability_contrast(Side::New, *side)).collect();
        let Some(contrasts) = contrasts else {
            return Claim::new(Status::NotTested, "The ability test has no results.");
        };
        let mut claim = Claim::from_contrast(&contrasts[0], unseen.noun, plan);
        for contrast in &contrasts[1..] {
            claim = claim.with_further_control(contrast, unseen.noun, plan);
        }
        claim.reasons.extend(unseen.remark());
        if claim.status == Status::NoMeaningfulEffect {
            claim.reasons[0] += &format!(" Each improver had up to {} attempts.", ability.budget.attempts);
        }

        let [new, old] = [Side::New, Side::Old].map(|side| self.ability_runs(side));
        let retuned = self.has_retuned().then(|| self.ability_runs(Side::Retuned));
        let objection = frozen_test_objection(claim.status, [&new, &old], retuned.as_ref(), self.has_real_review());
        let experiment = Experiment {
            mechanisms: &|late| (0..plan.lineages).map(|lineage| self.last_mechanism(lineage, late)).collect(),
            is_reviewed: self.has_real_review(),
            treatment: new,
            control: old,
            unseen: Some(&unseen),
            mechanism_objection: objection
                .or_else(|| (claim.status == Status::Supported && self.lacks_retuned()).then(retuned_did_not_run)),
            control_objection: None,
        };
        experiment.gate(claim, plan).with_contrasts(contrasts)
    }

    /// Whether constants or text changed in some lineage.
    fn has_retuned(&self) -> bool {
        (0..self.record.plan.lineages).any(|lineage| self.retuned_side(lineage) != Side::Old)
    }

    /// The side that has the first improver's logic, with the last one's constants and text.
    fn retuned_side(&self, number: u32) -> Side {
        let Some(lineage) = self.record.recursive_lineage(number) else { return Side::Old };
        let is_reviewed = || self.generations_of(number).iter().any(Generation::is_reviewed_as_real);
        match lineage.overall_difference.as_ref().map(|difference| difference.change) {
            Some(Change::Constants | Change::Text) if !is_reviewed() => Side::New,
            _ if lineage.retuned_improver().is_some() => Side::Retuned,
            _ => Side::Old,
        }
    }

    /// Format 1 did not compare the last improver with the first, so there it goes by each revision.
    fn lacks_retuned(&self) -> bool {
        let changed_constants = |revision: &Revision| {
            let difference = revision.difference.as_ref();
            difference.is_some_and(|found| found.change == Change::Text || found.control != revision.replaced)
        };
        self.record.in_role(ArmRole::Recursive).any(|(_, lineage)| {
            let mut revisions = lineage.generations.iter().filter_map(|log| log.revision.as_ref());
            lineage.overall_difference.is_none()
                && lineage.ancestry().next().is_some()
                && revisions.any(|(_, revision)| changed_constants(revision))
        })
    }

    fn ability_runs(&self, side: Side) -> Runs<'_> {
        let rows = (0..self.record.plan.lineages).map(|lineage| self.ability_row(lineage, side));
        Runs::new(self.record, &format!("the {}", name(side)), rows)
    }

    /// One chain for each workspace.
    fn ability_row(&self, lineage: u32, side: Side) -> Vec<Chain> {
        let side = if side == Side::Retuned { self.retuned_side(lineage) } else { side };
        let workspaces = 0..self.ability_plan().map_or(0, |ability| ability.workspaces.len() as u32);
        workspaces.map(|workspace| Chain::Ability { lineage, workspace, side }).collect()
    }

    /// By lineage and unseen workspace. `None` until every cell is there.
    fn ability_contrast(&self, a: Side, b: Side) -> Option<Contrast> {
        let plan = self.record.plan;
        let mut gains = Vec::new();
        let mut evidence = Vec::new();
        for lineage in 0..plan.lineages {
            let chains = self.ability_row(lineage, a).into_iter().zip(self.ability_row(lineage, b));
            let pairs = chains.map(|(a, b)| self.record.scores(a).zip(self.record.scores(b)));
            let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
            gains.push(pairs.iter().map(|(a, b)| Gain::mean(&a.gains_over(b, plan))).collect());
            evidence.extend(pairs.iter().flat_map(|(a, b)| [a.event, b.event]));
        }
        let contrast = Contrast::of_gains(plan, [name(a), name(b)], Scope::Final, gains, evidence)?;
        Some(Unseen::workspaces(self.record, self.ability_plan()?).restrict(contrast, plan))
    }

    /// Of a lineage's last improver against its first: a change of logic that was later undone is none.
    fn last_mechanism(&self, number: u32, late_reviews: LateReviews) -> Mechanism {
        let Some(lineage) = self.record.recursive_lineage(number) else { return Mechanism::Unchanged };
        let generations = self.generations_of(number);
        let ancestors = || lineage.ancestry().filter_map(|ancestor| generations.get(ancestor as usize - 1));
        let furthest = ancestors().map(|generation| generation.mechanism(late_reviews)).max();
        let most = match lineage.overall_difference.as_ref().map(|difference| difference.change) {
            Some(Change::Cosmetic) => Mechanism::Unchanged,
            _ if ancestors().any(Generation::is_reviewed_as_real) => Mechanism::Changed,
            Some(Change::Constants) => Mechanism::Unchanged,
            Some(Change::Text) => Mechanism::Undecided,
            Some(Change::Logic | Change::Unknown) | None => Mechanism::Changed,
        };
        furthest.unwrap_or(Mechanism::Unchanged).min(most)
    }
}
