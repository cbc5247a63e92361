//! Gains that remember where a run failed, so that failures neither make a lead nor drown one.

use rsilab_record::Plan;
use rsilab_stats::{Contrast, Status, contrast};

/// What one side gains over another on a family.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gain {
    pub value: f64,
    /// Without what was gained on a case that failed, where the failure score is better than the other's score.
    pub earned: f64,
    /// Whether a run failed on this side, and on the other.
    pub failed: [bool; 2],
}

impl Gain {
    pub fn without_failures(value: f64) -> Self {
        Self { value, earned: value, failed: [false; 2] }
    }

    /// Of several families, taken as one.
    pub fn mean(gains: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> f64| rsilab_stats::mean(gains.iter().map(part)).unwrap_or_default();
        let failed = [0, 1].map(|side| gains.iter().any(|gain| gain.failed[side]));
        Self { value: mean(|gain| gain.value), earned: mean(|gain| gain.earned), failed }
    }
}

pub fn table_of(gains: &[Vec<Gain>], value: impl Fn(&Gain) -> f64) -> Vec<Vec<f64>> {
    gains.iter().map(|row| row.iter().map(&value).collect()).collect()
}

/// A few very large leads, where the other side failed, can drown a steady one in their spread. Cutting them down can
/// only lower the mean, so a lead that is shown without them stands. The second value is the cap, if it decided.
pub fn test(plan: &Plan, gains: &[Vec<Gain>], value: fn(&Gain) -> f64) -> Option<(Contrast, Option<f64>)> {
    let alpha = plan.analysis.tested_alpha();
    let found = contrast(&table_of(gains, value), plan.analysis.margin, alpha)?;
    let (sign, trailing_side) = if found.estimate > 0.0 { (1.0, 1) } else { (-1.0, 0) };
    let cells = || gains.iter().flatten();
    let cap = cells().filter(|gain| gain.failed == [false; 2]).map(|gain| sign * value(gain)).fold(0.0, f64::max);
    let is_capped = |gain: &Gain| gain.failed[trailing_side] && sign * value(gain) > cap;
    if found.status != Status::Inconclusive || !cells().any(is_capped) {
        return Some((found, None));
    }
    let retest =
        contrast(&table_of(gains, |gain| if is_capped(gain) { cap } else { sign * value(gain) }), None, alpha)?;
    let bound = Some(sign * retest.low.unwrap_or(retest.estimate));
    Some(match retest.status {
        Status::Supported if sign > 0.0 => {
            (Contrast { status: Status::Supported, low: bound, p: retest.p, ..found }, Some(cap))
        }
        Status::Supported => (Contrast { status: Status::Harm, high: bound, p: retest.p, ..found }, Some(cap)),
        _ => (found, None),
    })
}

/// A lead stands only if it also holds without what was gained by failing.
pub fn rest_on_failures(plan: &Plan, gains: &[Vec<Gain>], found: &Contrast) -> bool {
    if found.estimate <= 0.0 || gains.iter().flatten().all(|gain| gain.earned == gain.value) {
        return false;
    }
    // Rounding can leave a trace of a gain that was taken away whole.
    !test(plan, gains, |gain| gain.earned).is_some_and(|(earned, _)| {
        earned.estimate > 1e-9 * found.estimate
            && (found.status != Status::Supported || earned.status == Status::Supported)
    })
}
