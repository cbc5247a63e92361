//! What an arm gained by doubling its spending.

use rsilab_stats::mean;

use super::{Curve, CurvePoint};

/// Attempts seldom end at exactly half of the spending. Points that are closer than this say too little of a doubling.
const SMALLEST_RATIO: f64 = 1.45;

pub struct Doubling<'a> {
    pub from: &'a CurvePoint,
    pub to: &'a CurvePoint,
    /// By lineage, scaled to exactly one doubling.
    pub gains: Vec<f64>,
}

impl<'a> Doubling<'a> {
    /// From half of its spending to all of it. `None` for a search that often failed.
    pub fn last(curve: &'a Curve) -> Option<Self> {
        Self::up_to(curve.end()?, curve).filter(|_| !curve.often_failed)
    }

    pub fn up_to(to: &'a CurvePoint, curve: &'a Curve) -> Option<Self> {
        let from = curve.points.iter().rfind(|from| from.spent > 0.0 && to.spent >= SMALLEST_RATIO * from.spent)?;
        let doublings = (to.spent / from.spent).log2();
        Some(Self { from, to, gains: to.gains_over(from).iter().map(|gain| gain / doublings).collect() })
    }

    pub fn gain(&self) -> f64 {
        mean(&self.gains).unwrap_or_default()
    }
}
