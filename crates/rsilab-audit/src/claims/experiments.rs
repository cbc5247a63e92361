//! Claims that compare an old and a new improver, both frozen: the ability test and branches.

use rsilab_record::{ArmRole, Chain, Side};

use super::{Case, Claim, HEED, Status};
use crate::Generation;
use crate::contrasts::{Contrast, Scope, differences, earned, mean};
use crate::record::Scores;

impl Case<'_> {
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
        let mut evidence = Vec::new();
        let mut cell = |lineage, workspace| {
            let (new, old) = self.pair(|side| Chain::Ability { lineage, workspace, side })?;
            evidence.extend([new.event, old.event]);
            Some((mean(&differences(new, old)), mean(&earned(plan, new, old))))
        };
        let rows = (0..plan.lineages).map(|lineage| {
            (0..ability.workspaces.len() as u32)
                .map(|workspace| cell(lineage, workspace))
                .collect::<Option<(Vec<f64>, Vec<f64>)>>()
        });
        let tables = rows.collect::<Option<(Vec<Vec<f64>>, Vec<Vec<f64>>)>>();
        let contrast = tables.and_then(|(table, earned)| {
            Some(
                Contrast::of(plan, ["last improver", "first improver"], Scope::Final, table, evidence)?
                    .held_to(plan, earned),
            )
        });
        let Some(contrast) = contrast.filter(|_| self.unassessed().is_none()) else {
            return self
                .unassessed()
                .unwrap_or_else(|| Claim::new(Status::NotTested, "The ability test has no results."));
        };
        let mut claim = Claim::from_contrast(&contrast, "workspaces");
        let on = |wanted: Side| move |chain| matches!(chain, Chain::Ability { side, .. } if side == wanted);
        if self.generations.iter().filter(|generation| generation.is_recursive()).all(Generation::is_cosmetic) {
            claim = claim.overruled(
                Status::NotSupported,
                "No lineage ends with an improver that differs from the first in more than form.",
                "See `recursive_use`.",
            );
        } else if let Some(reason) = self.unfair_control(on(Side::New), on(Side::Old)) {
            claim = claim.overruled(Status::NotSupported, reason, HEED);
        }
        claim.showing(vec![contrast])
    }

    pub(super) fn revision_effect(&self) -> Claim {
        let branches = &self.record.phases.branches;
        let recursive = self.record.name_in_role(ArmRole::Recursive);
        let branched_lineage =
            |branch: &rsilab_record::Branch| Some(Chain::Develop { arm: recursive?, lineage: branch.lineage });
        let contrast = |((declared, branch), number): (&(_, rsilab_record::Branch), u32)| {
            let pairs =
                (0..branch.repeats).map(|repeat| self.pair(|side| Chain::Branch { branch: number, repeat, side }));
            let pairs = pairs.collect::<Option<Vec<_>>>()?;
            let name = format!("generation {} of {}", branch.generation, branched_lineage(branch)?);
            let evidence =
                [*declared].into_iter().chain(pairs.iter().flat_map(|(new, old)| [new.event, old.event])).collect();
            let table = pairs.iter().map(|(new, old)| differences(new, old)).collect();
            let plan = self.record.plan;
            let earned = pairs.iter().map(|(new, old)| earned(plan, new, old)).collect();
            Some(Contrast::of(plan, [&name, "its parent"], Scope::Development, table, evidence)?.held_to(plan, earned))
        };
        let Some(mut contrasts) = branches.iter().zip(0..).map(contrast).collect::<Option<Vec<_>>>() else {
            return Claim::new(Status::Inconclusive, "A branch was stopped before its end.")
                .settled_by("Run the same `rsilab branch` command again.");
        };
        // Every branch ever run counts, so trying revisions until one wins gains nothing.
        let adjusted =
            rsilab_stats::holm(&contrasts.iter().map(|contrast| contrast.p.unwrap_or(1.0)).collect::<Vec<_>>());
        for (contrast, p) in contrasts.iter_mut().zip(adjusted) {
            contrast.p = contrast.p.map(|_| p);
            if p >= self.record.plan.analysis.alpha && matches!(contrast.status, Status::Supported | Status::Harm) {
                contrast.status = Status::Inconclusive;
            }
        }
        let mut doubts = Vec::new();
        for ((contrast, (_, branch)), number) in contrasts.iter_mut().zip(branches).zip(0..) {
            let branched = (branched_lineage(branch), branch.generation);
            let is_cosmetic =
                self.generations.iter().any(|g| (Some(g.lineage), g.generation) == branched && g.is_cosmetic());
            let on = |wanted| move |chain| matches!(chain, Chain::Branch { branch, side, .. } if (branch, side) == (number, wanted));
            let cosmetic =
                is_cosmetic.then(|| "It differs from its parent only in form, which can cause no benefit.".to_owned());
            let doubt = cosmetic.or_else(|| self.unfair_control(on(Side::New), on(Side::Old)));
            if let Some(doubt) = doubt.filter(|_| contrast.status == Status::Supported) {
                doubts.push(format!("{}: {doubt}", contrast.a));
                contrast.status = Status::NotSupported;
            }
        }
        let order =
            [Status::Supported, Status::Harm, Status::Inconclusive, Status::NoMeaningfulEffect, Status::NotSupported];
        let Some(deciding) =
            order.into_iter().find_map(|status| contrasts.iter().find(|contrast| contrast.status == status))
        else {
            return Claim::new(Status::NotTested, "No revision was branched.")
                .settled_by("`rsilab branch`, for one generation.");
        };
        let mut claim = Claim::from_contrast(deciding, "development families");
        claim.reasons[0] = format!("On the development families, {}", claim.reasons[0]);
        claim
            .reasons
            .extend(contrasts.iter().filter(|contrast| !std::ptr::eq(*contrast, deciding)).map(Contrast::in_words));
        if claim.status == Status::NotSupported && !doubts.is_empty() {
            claim = claim.overruled(
                Status::NotSupported,
                doubts.join(" "),
                "Branch a generation that changed the mechanism.",
            );
        }
        if contrasts.len() > 1 {
            claim
                .reasons
                .push(format!("The {} p-values carry Holm's correction; the intervals do not.", contrasts.len()));
        }
        claim.showing(contrasts)
    }
}
