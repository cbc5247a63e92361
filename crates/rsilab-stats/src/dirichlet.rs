//! The Bayesian bootstrap: the mean of a sample under uniform Dirichlet weights. Unlike Student's t, it follows skew.
//!
//! Nothing is drawn. The weighted mean is below a bound just when a sum of exponential variables is negative, and
//! Lugannani and Rice's saddlepoint formula gives that chance in linear time.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::mean_squares::bisect;

/// Nearer to the centre than this many standard deviations, the formula divides zero by zero.
const CENTRE: f64 = 1e-3;

/// The chance that the mean is at most `bound`, with the lowest value counted once more for those that the sample
/// missed. A chance above a half is given as a half or as 1, since no test turns on it.
pub(crate) fn chance_below(sample: &[f64], bound: f64) -> f64 {
    let lowest = sample.iter().copied().fold(f64::INFINITY, f64::min);
    if sample.iter().all(|value| *value <= bound) {
        return 1.0;
    }
    if lowest >= bound {
        return 0.0;
    }
    // Scaled so that the lowest is −1, which puts the saddlepoint between 0 and 1.
    let gaps: Vec<f64> = sample.iter().chain([&lowest]).map(|value| (value - bound) / (bound - lowest)).collect();
    let tilted = |tilt: f64| gaps.iter().map(move |gap| gap / (1.0 + tilt * gap));
    let tilt = bisect(|tilt| tilt >= 1.0 || tilted(tilt).sum::<f64>() <= 0.0);
    let deviations = (2.0 * gaps.iter().map(|gap| (tilt * gap).ln_1p()).sum::<f64>()).max(0.0).sqrt();
    if deviations < CENTRE {
        return 0.5;
    }
    let curvature = tilt * tilted(tilt).map(|gap| gap * gap).sum::<f64>().sqrt();
    let normal = Normal::standard();
    (normal.sf(deviations) + normal.pdf(deviations) * (curvature.recip() - deviations.recip())).clamp(0.0, 0.5)
}

/// About how many standard errors the bound at `alpha / 2` lies from the mean of a Gaussian sample of this size.
pub(crate) fn gaussian_half_width(size: usize, alpha: f64) -> f64 {
    let normal = Normal::standard();
    let n = size as f64;
    // Blom's approximation of the sample's extreme.
    let extreme = normal.inverse_cdf((n - 0.375) / (n + 0.25));
    let variance = (n - 1.0 + extreme * extreme * n / (n + 1.0)) / ((n + 1.0) * (n + 2.0));
    n.sqrt() * (extreme / (n + 1.0) + normal.inverse_cdf(1.0 - alpha / 2.0) * variance.sqrt())
}

#[cfg(test)]
mod tests {
    use statrs::distribution::Beta;

    use super::*;

    /// The weight of the ones in a sample of zeros and ones has a beta distribution.
    #[test]
    fn agrees_with_the_exact_answer_for_two_values() {
        for (zeros, ones) in [(1, 15), (3, 13), (13, 3), (15, 1), (2, 3), (400, 100)] {
            let sample = [vec![0.0; zeros], vec![1.0; ones]].concat();
            let exact = Beta::new(ones as f64, zeros as f64 + 1.0).unwrap();
            for chance in [0.3, 0.025, 0.001] {
                let found = chance_below(&sample, exact.inverse_cdf(chance));
                assert!((found / chance - 1.0).abs() < 0.09, "{zeros} and {ones}: {found} for {chance}");
            }
        }
    }

    #[test]
    fn the_mean_lies_within_the_sample() {
        assert_eq!([0.0, 1.0, 3.0, 4.0].map(|bound| chance_below(&[1.0, 3.0], bound)), [0.0, 0.0, 1.0, 1.0]);
        assert_eq!(chance_below(&[1.0, 3.0], 2.5), 0.5);
    }
}
