//! Whether a control gains so little from more budget that a faster search could show no effect.

use std::fmt;

use rsilab_record::{ArmName, ArmRole, Resource};
use rsilab_stats::{lineages_for_mean, t_test_above};
use serde::Serialize;

use super::doubling::Doubling;
use super::{Curve, Curves, amount, unit};
use crate::contrasts::decimals;

/// A doubling that gains this share of the margin more than the one before is speeding up, even if chance could do that.
const CLEARLY_FASTER: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LevellingKind {
    /// It gained the margin or more, and has stopped.
    LevelledOff,
    /// It never gained the margin, so its curve cannot tell whether anything is left.
    LittleGained,
}

/// Gains are on the development families, and signed so that higher is better.
#[derive(Clone, Debug, Serialize)]
pub struct Levelling {
    pub kind: LevellingKind,
    pub control: ArmName,
    pub margin: f64,
    pub total_gain: Option<f64>,
    pub gain_per_doubling: Option<f64>,
    /// The spending at the two points that this gain is taken from.
    pub between: Option<[f64; 2]>,
    pub resource: Resource,
}

impl Levelling {
    /// Of `frozen`, or else of the first rival in a comparison of which it holds.
    pub(crate) fn of_study(curves: &Curves<'_>) -> Option<Self> {
        match curves.plan.arm_in_role(ArmRole::Frozen) {
            Some(frozen) => Self::of(curves, frozen.name),
            None => curves.plan.compared.iter().skip(1).find_map(|rival| Self::of(curves, *rival)),
        }
    }

    /// `None` if the control still gains, if another arm shows that more is left, or if the study cannot tell.
    pub(crate) fn of(curves: &Curves<'_>, control: ArmName) -> Option<Self> {
        let plan = curves.plan;
        let margin = plan.analysis.margin.filter(|margin| *margin > 0.0 && plan.searches(control))?;
        let alpha = plan.analysis.tested_alpha();
        // A search that keeps its best gains in rare jumps, which fewer lineages may all miss.
        let curve = curves.finished(control).filter(|curve| curve.lineages >= lineages_for_mean(alpha))?;
        let end = curve.end().filter(|_| !curve.often_failed)?;
        for arm in &plan.arms {
            if curves.finished(arm.name)?.end()?.lead_over(end) > margin {
                return None;
            }
        }

        let is_small = |gains: &[f64]| {
            let losses = Vec::from_iter(gains.iter().map(|gain| -gain));
            t_test_above(&losses, -margin).is_some_and(|p| p < alpha)
        };
        let start = curve.points.first().filter(|point| point.quarter == 0);
        let total_gain = start.map(|start| end.lead_over(start));
        let last = Doubling::last(curve);
        let is_flat = last.as_ref().is_some_and(|last| is_small(&last.gains) && last.gain() > -margin);
        // Where its start was never scored, the first checkpoint gives the least that it gained.
        let first = curve.points.first()?;
        let kind = if end.lead_over(first) >= margin {
            let has_slowed = is_flat && has_slowed(last.as_ref()?, curve, margin, alpha);
            has_slowed.then_some(LevellingKind::LevelledOff)?
        } else {
            let in_all = end.gains_over(start?);
            (is_flat || is_small(&in_all)).then_some(LevellingKind::LittleGained)?
        };
        Some(Self {
            kind,
            control,
            margin,
            total_gain,
            gain_per_doubling: last.as_ref().map(Doubling::gain),
            between: last.map(|last| [last.from.spent, last.to.spent]),
            resource: curve.resource,
        })
    }

    /// One sentence.
    pub fn advice(&self) -> &'static str {
        match self.kind {
            LevellingKind::LevelledOff => "Try a smaller budget, or a program with more room.",
            LevellingKind::LittleGained => "Try a larger budget, a stronger search, or a program with more room.",
        }
    }
}

/// A slow search also gains little from a doubling, but it gains more from each than from the one before.
fn has_slowed(last: &Doubling<'_>, curve: &Curve, margin: f64, alpha: f64) -> bool {
    let Some(before) = Doubling::up_to(last.from, curve) else { return false };
    let excess = last.gain() - before.gain().max(0.0);
    let by_lineage = Vec::from_iter(last.gains.iter().zip(&before.gains).map(|(last, before)| last - before));
    let is_steady = t_test_above(&by_lineage, 0.0).is_some_and(|p| p < alpha);
    excess <= 0.0 || (excess < CLEARLY_FASTER * margin && !is_steady)
}

impl fmt::Display for Levelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { control, margin, resource, .. } = self;
        let in_words = |gain: Option<f64>| match gain.filter(|gain| *gain > 0.0) {
            Some(gain) => format!("{gain:.*}", decimals(*margin)),
            None => "nothing".to_owned(),
        };
        match (self.kind, self.between) {
            (LevellingKind::LevelledOff, Some(between)) => {
                let [from, to] = between.map(|spent| amount(spent, *resource));
                write!(
                    f,
                    "The problem has levelled off: from {from} to {to} {}, the development score of {control} gained {} \
                     for a doubling, and the margin is {margin}. If the next doubling gains no more, no improver could \
                     show an effect here by searching twice as fast: it must be faster still, or find what {control} \
                     cannot.",
                    unit(*resource),
                    in_words(self.gain_per_doubling)
                )
            }
            _ => write!(
                f,
                "On the development families, {control} gained {} in all, and the margin is {margin}. Either little is \
                 left to gain or this search cannot find it at this budget, so a null says little.",
                in_words(self.total_gain)
            ),
        }
    }
}
