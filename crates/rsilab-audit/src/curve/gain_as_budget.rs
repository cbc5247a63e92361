//! A gain stated as budget: how soon the leader equalled the control, and what the control would need to equal it.

use std::fmt;

use rsilab_record::{ArmName, Resource};
use serde::Serialize;

use super::doubling::Doubling;
use super::{Curves, amount, unit};
use crate::lineage::QUARTERS;

/// Beyond this, one doubling is too little to go by.
const LARGEST_MULTIPLE: f64 = 100.0;

/// All of it is of the development families, which alone have curves.
#[derive(Debug, Serialize)]
pub struct GainAsBudget {
    pub leader: ArmName,
    pub control: ArmName,
    /// Of the leader's last score over the control's.
    pub lead: f64,
    pub resource: Resource,
    /// The leader's spending at the first point from which it stayed at or above the control's last score.
    pub reached_by: f64,
    pub control_spent: f64,
    /// What the control's last doubling gained. `None` if its curve has no point at about half of its spending.
    pub gain_per_doubling: Option<f64>,
    /// How many times its spending the control would need lies between these two, as its gains go on in step with the
    /// spending or with its logarithm. They have two digits, and are `None` where they are huge or have no end.
    pub multiple: Option<f64>,
    pub least_multiple: Option<f64>,
}

impl GainAsBudget {
    /// `None` unless both search, the leader also leads on the development families, and a curve has a checkpoint.
    pub(crate) fn of(curves: &Curves<'_>, leader: ArmName, control: ArmName) -> Option<Self> {
        let curve = |arm| curves.finished(arm).filter(|_| curves.plan.searches(arm));
        let (ours, theirs) = (curve(leader)?, curve(control)?);
        let target = theirs.end()?;
        let lead = Some(ours.end()?.lead_over(target)).filter(|lead| *lead > 0.0)?;
        let reached = ours.points.iter().rev().take_while(|point| point.lead_over(target) >= 0.0).last()?;
        let last = Doubling::last(theirs);
        let gain_per_doubling = last.as_ref().map(Doubling::gain);
        let rising = last.filter(|last| last.gain() > 0.0);
        let steady =
            |last: &Doubling<'_>| 1.0 + lead / target.lead_over(last.from) * (1.0 - last.from.spent / target.spent);
        let stated = |multiple: Option<f64>| multiple.filter(|multiple| *multiple <= LARGEST_MULTIPLE).map(two_digits);
        let (steady, slowing) = rising.map(|last| (steady(&last), (lead / last.gain()).exp2())).unzip();
        (gain_per_doubling.is_some() || reached.quarter < QUARTERS).then(|| Self {
            leader,
            control,
            lead,
            resource: ours.resource,
            reached_by: reached.spent,
            control_spent: target.spent,
            gain_per_doubling,
            multiple: stated(slowing.zip(steady).map(|(a, b)| a.max(b))),
            least_multiple: stated(slowing.zip(steady).map(|(a, b)| a.min(b))),
        })
    }
}

fn two_digits(multiple: f64) -> f64 {
    if multiple < 10.0 { (10.0 * multiple).round() / 10.0 } else { multiple.round() }
}

impl fmt::Display for GainAsBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { leader, control, resource, .. } = self;
        let [ours, theirs] = [self.reached_by, self.control_spent].map(|spent| amount(spent, *resource));
        write!(
            f,
            "On the development families, {leader} had matched the last score of {control} by {ours} {}, where {control} \
             spent {theirs}.",
            unit(*resource)
        )?;
        let need = match (self.gain_per_doubling, self.least_multiple, self.multiple) {
            (None, ..) => return Ok(()),
            (Some(gain), ..) if gain <= 0.0 => {
                return write!(
                    f,
                    " Its last doubling gained {control} nothing, so at that rate no budget in sight would close the gap."
                );
            }
            (_, None, _) => format!("more than {LARGEST_MULTIPLE} times"),
            (_, Some(least), None) => format!("at least {least} times"),
            (_, _, Some(most)) if most <= 1.0 => "little more than".to_owned(),
            (_, Some(least), Some(most)) if least < most => format!("{least} to {most} times"),
            (_, _, Some(most)) => format!("about {most} times"),
        };
        write!(f, " Going by its last doubling, {control} would need {need} its budget to equal {leader} there.")
    }
}
