//! A gain stated as budget: how soon the leader equalled the control, and what the control would need to equal it.

use std::fmt;

use rsilab_record::{ArmName, Resource};
use serde::Serialize;

use super::doubling::Doubling;
use super::{Curve, amount, unit};
use crate::lineage::QUARTERS;
use crate::record::Record;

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
    /// An estimate, to two digits, of how many times its spending the control would need. `None` if it has no end.
    pub multiple: Option<f64>,
}

impl GainAsBudget {
    /// `None` unless both search, the leader also leads on the development families, and a curve has a checkpoint.
    pub(crate) fn of(record: &Record<'_>, leader: ArmName, control: ArmName) -> Option<Self> {
        let curve = |arm| Curve::finished(record, arm).filter(|_| record.plan.searches(arm));
        let (ours, theirs) = (curve(leader)?, curve(control)?);
        let target = theirs.end()?;
        let lead = Some(ours.end()?.lead_over(target)).filter(|lead| *lead > 0.0)?;
        let reached = ours.points.iter().rev().take_while(|point| point.lead_over(target) >= 0.0).last()?;
        let gain_per_doubling = Doubling::last(&theirs).map(|last| last.gain());
        let multiple = gain_per_doubling.filter(|gain| *gain > 0.0).map(|gain| (lead / gain).exp2());
        (gain_per_doubling.is_some() || reached.quarter < QUARTERS).then(|| Self {
            leader,
            control,
            lead,
            resource: ours.resource,
            reached_by: reached.spent,
            control_spent: target.spent,
            gain_per_doubling,
            multiple: multiple.filter(|multiple| *multiple <= LARGEST_MULTIPLE).map(two_digits),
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
        let need = match (self.gain_per_doubling, self.multiple) {
            (None, _) => return Ok(()),
            (Some(gain), _) if gain <= 0.0 => {
                return write!(
                    f,
                    " Its last doubling gained {control} nothing, so at that rate no budget in sight would close the gap."
                );
            }
            (_, None) => format!("more than {LARGEST_MULTIPLE} times"),
            (_, Some(multiple)) if multiple <= 1.0 => "little more than".to_owned(),
            (_, Some(multiple)) => format!("about {multiple} times"),
        };
        write!(
            f,
            " As a rough estimate, {control} would need {need} the budget that it spent to equal {leader} there, if \
             each further doubling gained what its last one did."
        )
    }
}
