//! The exact one-sided sign test.

use statrs::distribution::{Binomial, DiscreteCDF};

/// The p-value of "most samples win". A tie is no win, so it must be counted in `samples`.
pub fn sign_test(wins: usize, samples: usize) -> f64 {
    chance_of_at_least(wins, samples, 0.5)
}

/// How often the test passes, if each sample wins with this chance.
pub(crate) fn sign_test_power(samples: usize, chance: f64, alpha: f64) -> f64 {
    let needed = (1..=samples).find(|wins| sign_test(*wins, samples) < alpha);
    needed.map_or(0.0, |wins| chance_of_at_least(wins, samples, chance))
}

fn chance_of_at_least(wins: usize, samples: usize, chance: f64) -> f64 {
    match (wins.checked_sub(1), Binomial::new(chance, samples as u64)) {
        (Some(fewer), Ok(binomial)) => binomial.sf(fewer as u64),
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_ways_to_do_as_well() {
        for (wins, samples, expected) in [(5, 5, 1.0 / 32.0), (7, 8, 9.0 / 256.0), (6, 8, 37.0 / 256.0), (0, 3, 1.0)] {
            assert!((sign_test(wins, samples) - expected).abs() < 1e-12, "{wins} of {samples}");
        }
    }
}
