//! The arithmetic mean.

use std::borrow::Borrow;

/// `None` if there are no values. They are added in order, and recorded results depend on that to the last bit.
pub fn mean(values: impl IntoIterator<Item = impl Borrow<f64>>) -> Option<f64> {
    let mut count = 0_usize;
    let sum: f64 = values.into_iter().inspect(|_| count += 1).map(|value| *value.borrow()).sum();
    (count > 0).then(|| sum / count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_added_in_order() {
        assert_eq!(mean([1e16, 1.0, -1e16, 3.0]), Some(0.75));
        assert_eq!(mean([0.0; 0]), None);
    }
}
