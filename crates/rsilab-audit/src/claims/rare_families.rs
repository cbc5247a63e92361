//! The final families behind a null may hold none of a kind on which the effect is large. The development families are
//! more of the same sample, and can show that there is such a kind.

use rsilab_stats::mean;

use super::claim::Claim;
use super::context::ClaimContext;
use crate::contrasts::Contrast;
use crate::scores::Scope;
use crate::status::Status;

/// An effect that keeps to the development families against such odds comes from fitting them.
const FITTING_BELOW: f64 = 0.01;

impl ClaimContext<'_> {
    /// `contrast` is of two arms, or of an arm and the starting program.
    pub(super) fn allowing_for_rare_families(&self, claim: Claim, contrast: &Contrast) -> Claim {
        match (claim.status == Status::NoMeaningfulEffect).then(|| self.rare_effect(contrast)).flatten() {
            Some(reason) => claim.overruled(Status::Inconclusive, reason, "More final families."),
            None => claim,
        }
    }

    fn rare_effect(&self, contrast: &Contrast) -> Option<String> {
        let (a, b) = contrast.arms.filter(|_| contrast.scope == Scope::Final)?;
        let development = Contrast::between(self.record, a, b, Scope::Development)?;
        let (margin, (_, families)) = (contrast.margin?, development.shape());
        let effect_on = |family: usize| mean(development.differences.iter().map(|row| row[family]));
        let affected = (0..families).filter_map(effect_on).filter(|effect| effect.abs() >= margin).count();
        // Were the families dealt at random, this is how often all of those would be among the development ones.
        let all = families + contrast.shape().1;
        let chance: f64 = (0..affected).map(|dealt| (families - dealt) as f64 / (all - dealt) as f64).product();
        let is_rare = affected > 0 && chance >= FITTING_BELOW;
        (is_rare && contrast.joined(&development, self.record.plan)?.status != Status::NoMeaningfulEffect).then(|| {
            format!(
                "The effect passes the margin on {affected} of the {families} development families, and the final ones \
                 are too few to rule out more of that kind."
            )
        })
    }
}
