//! What the curves add to a claim about two arms: a gain as budget, or why there was no room for one.
//!
//! Invariant: nothing here changes a status.

use rsilab_record::{ArmName, ArmRole, ClaimName};

use super::claim::Claim;
use super::context::ClaimContext;
use crate::contrasts::Contrast;
use crate::curve::{GainAsBudget, Levelling};
use crate::status::Status;

impl ClaimContext<'_> {
    pub(super) fn with_budget(&self, name: ClaimName, mut claim: Claim) -> Claim {
        let has_control_in = |role, contrast: &Contrast| {
            arms(contrast).is_some_and(|(_, control)| self.record.name_in_role(role) == Some(control))
        };
        let is_main = |contrast: &&Contrast| match name {
            ClaimName::OverallEffect => has_control_in(ArmRole::Frozen, contrast),
            ClaimName::ExternalTuning => has_control_in(ArmRole::ExternalTuning, contrast),
            _ => name == ClaimName::Comparison,
        };
        let contrasts = || claim.contrasts.iter().filter(is_main);
        let gains =
            Vec::from_iter(contrasts().filter_map(|contrast| self.gain_as_budget(name, claim.status, contrast)));
        let levelling = contrasts().find_map(|contrast| self.levelling(claim.status, contrast));

        for gain in &gains {
            claim = claim.with_caveat(gain.to_string());
        }
        claim.gains_as_budget = gains;
        if let Some(levelling) = levelling {
            claim.reasons[0] += &format!(" {levelling}");
            if claim.status == Status::Inconclusive {
                let other = claim.would_settle.map(|step| format!(" For the problem as it is: {step}"));
                claim.would_settle = Some(format!("{}{}", levelling.advice(), other.unwrap_or_default()));
            }
            claim.levelling = Some(levelling);
        }
        claim
    }

    /// A lead that the gate refused may have been bought, so it is not stated as budget.
    fn gain_as_budget(&self, name: ClaimName, status: Status, contrast: &Contrast) -> Option<GainAsBudget> {
        let (a, b) = arms(contrast)?;
        match (status, contrast.status) {
            (Status::Supported, Status::Supported) => GainAsBudget::of(self.curves, a, b),
            // A rival makes a claim of its own when it wins.
            (Status::Harm, Status::Harm) if name == ClaimName::Comparison => GainAsBudget::of(self.curves, b, a),
            _ => None,
        }
    }

    fn levelling(&self, status: Status, contrast: &Contrast) -> Option<Levelling> {
        // Where the gate overruled the statistics, its reason is the one to act on.
        let is_undecided =
            status == contrast.status && matches!(status, Status::NoMeaningfulEffect | Status::Inconclusive);
        // Such a lead on the final families speaks against a lack of room.
        let has_lead = contrast.leans() && contrast.estimate > contrast.margin?;
        let (_, control) = arms(contrast).filter(|_| is_undecided && !has_lead && !contrast.rests_on_failures)?;
        Levelling::of(self.curves, control)
    }
}

fn arms(contrast: &Contrast) -> Option<(ArmName, ArmName)> {
    let (a, b) = contrast.arms?;
    Some((a, b?))
}
