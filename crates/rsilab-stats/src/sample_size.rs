//! The fewest samples with which a test can pass at all.

/// Self-modification gives rare breakthroughs and rare wrecks. A verdict on the mean allows for one this frequent.
const RARE_OUTCOME: f64 = 0.2;

/// With fewer, a study may well meet no such outcome, and no interval can allow for what no lineage met.
pub fn lineages_for_mean(alpha: f64) -> usize {
    fewest_to_rule_out(1.0 - RARE_OUTCOME, alpha)
}

/// With fewer, even a unanimous result could be chance.
pub fn samples_for_sign_test(alpha: f64) -> usize {
    fewest_to_rule_out(0.5, alpha)
}

/// How many events of this chance must come in a row to be rarer than `alpha`.
fn fewest_to_rule_out(chance: f64, alpha: f64) -> usize {
    (alpha.log(chance).floor() as usize).saturating_add(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_levels() {
        assert_eq!([0.1, 0.05, 0.01].map(lineages_for_mean), [11, 14, 21]);
        assert_eq!([0.1, 0.05, 0.01].map(samples_for_sign_test), [4, 5, 7]);
    }
}
