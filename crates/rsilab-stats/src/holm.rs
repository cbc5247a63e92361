//! The correction for one claim that is made of several tests.

/// Holm's adjusted p-values, in the order given. A p that is not a number counts as 1.
pub fn holm(p: &[f64]) -> Vec<f64> {
    let mut adjusted: Vec<f64> = p.iter().map(|p| p.min(1.0)).collect();
    let mut order: Vec<usize> = (0..p.len()).collect();
    order.sort_by(|&a, &b| adjusted[a].total_cmp(&adjusted[b]));
    let mut floor = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max(adjusted[index] * (p.len() - rank) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::holm;

    #[test]
    fn steps_down_and_never_reorders() {
        assert_eq!(holm(&[0.25, 0.0625, 0.1875, 0.75]), [0.5625, 0.25, 0.5625, 0.75]);
        assert_eq!(holm(&[f64::NAN, 0.125, 0.75]), [1.0, 0.375, 1.0]);
        assert!(holm(&[]).is_empty());
    }
}
