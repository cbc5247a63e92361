//! The checkers that forgive nothing: `exact` and `numeric`.

use num_rational::BigRational;
use rsilab_ctx::Choice;

use super::lenient::decimal;
use super::quantity::read_in;

/// Text has a spelling, and a number only a value. `text` is the answer as it would be written.
pub fn is_exactly(answer: &Choice, text: &str, expected: &str) -> bool {
    // Tables and JSON write whole numbers as `22.0` once one entry of their column has a fraction.
    let is_zeros = |digits: &str| !digits.is_empty() && digits.bytes().all(|digit| digit == b'0');
    let whole = expected.split_once('.').filter(|(whole, fraction)| decimal(whole).is_some() && is_zeros(fraction));
    let is_same_text = text == expected || whole.is_some_and(|(whole, _)| text == whole);
    let is_padded = expected.strip_prefix('0').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    let has_same_value = || decimal(expected).is_some_and(|value| Some(value) == decimal(text));
    is_same_text || !matches!(answer, Choice::Text(_)) && !is_padded && has_same_value()
}

pub struct Numeric<'a> {
    pub value: f64,
    pub digits: Option<&'a str>,
    pub tolerance: f64,
    pub unit: &'a str,
}

impl Numeric<'_> {
    pub fn accepts(&self, text: &str) -> bool {
        /// From here on, a few units in a float's last place amount to a whole one.
        const LARGE: f64 = 1e14;
        let Some((number, exponent)) = read_in(text, self.unit) else { return false };
        if self.tolerance == 0.0 && self.value.abs() >= LARGE {
            let expected = self.digits.map_or_else(|| decimal(&self.value.to_string()), decimal);
            let scale = BigRational::from_integer(10.into()).pow(exponent);
            return expected.is_some() && decimal(number).map(|given| given * scale) == expected;
        }
        // A few units in the last place keep 0.3 within 0.1 of 0.4, and 1100 mg equal to 1.1 g.
        let rounding = 4.0 * f64::EPSILON * (self.value.abs() + self.tolerance);
        let given = number.parse::<f64>().map(|given| given * libm::exp10(exponent.into()));
        given.is_ok_and(|given| (given - self.value).abs() <= self.tolerance + rounding)
    }
}
