//! The numbers in a plain text, each with its exact value and its unit.

use std::ops::Range;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Signed, ToPrimitive, Zero};
use regex::Captures;

use super::units::{self, Unit};
use super::{Pattern, pattern};

const MAX_DIGITS: usize = 5_000;
/// A decimal with this many digits is what a computer prints of a float, and its last ones are noise.
const FLOAT_DIGITS: usize = 15;

const DIGITS: &str = r"(?:[0-9]+(?:[,.'][0-9]+)*|\.[0-9]+)";
static NUMBER: Pattern = pattern!(
    r"(?<sign>-)?(?<currency>[¤€£¥₹] ?)?(?<inner_sign>-)?(?:",
    r"(?:(?<whole>[0-9]+) *)?\\frac\{ *(?<top>-?",
    DIGITS,
    r") *\}\{ *(?<bottom>-?",
    DIGITS,
    r") *\}",
    r"|10 *\^ *\{?(?<ten>-?[0-9]+)\}?",
    r"|(?:(?<mixed>[0-9]+) (?:and )?)?(?<over>",
    DIGITS,
    r") ?/ ?(?<under>",
    DIGITS,
    r")",
    r"|(?<digits>",
    DIGITS,
    r")(?:[eE](?<e>[-+]?[0-9]+)| *[*x] *10 *\^ *[{(]?(?<power>[-+]?[0-9]+)[})]?)?",
    r"(?:_\{?(?<base>[0-9]+)\}?)?)",
);
static THOUSANDS: Pattern = pattern!(r"^[1-9]\d{0,2}(?:(?:,\d{2})*(?:,\d{3})+|(?:'\d{3})+)(?:\.\d+)?$");
static DECIMAL_COMMA: Pattern = pattern!(r"^(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+$|^[1-9]\d{0,2}(?:\.\d{3}){2,}$");
static DECIMAL: Pattern = pattern!(r"^([-+]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([-+]?[0-9]+))?$");
static OPERATOR_BEFORE: Pattern = pattern!(
    r"(?:[a-zA-Z_^{\\]|[0-9]:|[\w)}π] *(?:[-+*/^±]| x) *\(?|sqrt *\(?|\\[a-z]+ *\(?|[<>≤≥≠±] *",
    r"|\b(?i:(?:half|third|quarter|root) of|twice) )$"
);
static OPERATOR_AFTER: Pattern = pattern!(
    r"^(?:[a-zA-Z_(]|[:/-][0-9]|! *[-+*/=]| *[\^π±\\]| *[+*] *[\w(\\¤]| +[-/x] +[0-9¤(\\]|[-/][(\\π]",
    r"| +and (?:a|one)[ -](?:half|third|quarter)\b",
    r"| *[-/] *[a-z]\b| +(?:[b-z]|pi|squared|cubed|factorial)\b(?:[^'.]|\.?$|$))",
);
static ORDINAL: Pattern = pattern!(r"^(?:st|nd|rd|th)\b");

#[derive(Clone, Debug)]
pub struct Quantity {
    pub place: Range<usize>,
    /// `None` for digits that are no number, such as `1,2,3`.
    pub value: Option<BigRational>,
    is_percent: bool,
    is_float: bool,
    pub unit: Option<Unit>,
    /// It is no part of a larger expression, as the 2 of `2x` or `1 + 2` is.
    pub stands_alone: bool,
}

impl Quantity {
    pub fn whole(value: u64, place: Range<usize>) -> Self {
        let value = Some(BigRational::from_integer(value.into()));
        Self { place, value, is_percent: false, is_float: false, unit: None, stands_alone: true }
    }

    /// Either may leave out the unit. Where only one has a percent sign, 20% is both 20 and 0.2.
    pub fn equals(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.value, &other.value) else { return false };
        let is_same = |a: &BigRational, b: &BigRational| a == b || (self.is_float || other.is_float) && is_near(a, b);
        let as_share = |percent| product(percent, &BigRational::new(1.into(), 100.into()));
        let is_same_share = match (self.is_percent, other.is_percent) {
            (true, false) => is_same(&as_share(ours), theirs),
            (false, true) => is_same(ours, &as_share(theirs)),
            _ => false,
        };
        units::agree(self.unit.as_ref(), other.unit.as_ref()) && (is_same(ours, theirs) || is_same_share)
    }

    fn read(found: &Captures, text: &str) -> Self {
        let mut place = found.get_match().range();
        // After an operand, it is a subtraction or a hyphen.
        let is_operator = found.name("sign").is_some() && text[..place.start].ends_with(is_operand_end);
        place.start += usize::from(is_operator);
        let is_negative = (found.name("sign").is_some() && !is_operator) || found.name("inner_sign").is_some();
        let mut scale = BigInt::from(if is_negative { -1 } else { 1 });
        while let Some((factor, length)) = units::scale(&text[place.end..], found.name("currency").is_some()) {
            scale *= factor;
            place.end += length;
        }
        let value = magnitude(found).map(|value| product(&value, &scale.into()));
        let percent = units::percent(&text[place.end..]);
        let measure = units::measure(&text[place.end..]).filter(|_| percent.is_none());
        let ordinal = ORDINAL.find(&text[place.end..]).map(|ending| ending.len());
        place.end += percent.or(ordinal).or(measure.as_ref().map(|(_, length)| *length)).unwrap_or(0);

        let currency = found.name("currency").and_then(|sign| units::measure(sign.as_str())).map(|(unit, _)| unit);
        let base = found.name("base").map(|base| Unit::Base(base.as_str().into()));
        let before = &text[text.floor_char_boundary(place.start.saturating_sub(16))..place.start];
        let after = &text[place.end..];
        Self {
            stands_alone: !OPERATOR_BEFORE.is_match(before) && !OPERATOR_AFTER.is_match(after),
            place,
            value,
            is_percent: percent.is_some(),
            is_float: found.name("digits").is_some_and(|digits| is_float(digits.as_str())),
            unit: base.or(currency).or(measure.map(|(unit, _)| unit)),
        }
    }
}

pub fn quantities(text: &str) -> Vec<Quantity> {
    let mut all: Vec<Quantity> = Vec::new();
    for found in NUMBER.captures_iter(text) {
        // The 2 of `cm^2` has been read with its unit.
        if all.last().is_none_or(|last| last.place.end <= found.get_match().start()) {
            all.push(Quantity::read(&found, text));
        }
    }
    all
}

fn is_operand_end(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || ")}%π".contains(letter)
}

fn magnitude(found: &Captures) -> Option<BigRational> {
    let group = |names: &[&str]| names.iter().find_map(|name| found.name(name)).map(|group| group.as_str());
    if let Some(exponent) = group(&["ten"]) {
        return decimal(&format!("1e{exponent}"));
    }
    if let Some(digits) = group(&["digits"]) {
        let value = with_marks(digits)?;
        let Some(exponent) = group(&["e", "power"]) else { return Some(value) };
        return Some(product(&value, &decimal(&format!("1e{exponent}"))?));
    }
    let bottom = with_marks(group(&["bottom", "under"])?).filter(|bottom| !bottom.is_zero())?;
    Some(decimal(group(&["whole", "mixed"]).unwrap_or("0"))? + with_marks(group(&["top", "over"])?)? / bottom)
}

/// A comma is between thousands wherever it can be, and otherwise the decimal mark.
pub fn with_marks(digits: &str) -> Option<BigRational> {
    let unsigned = digits.trim_start_matches('-');
    if THOUSANDS.is_match(unsigned) {
        decimal(&digits.replace([',', '\''], ""))
    } else if DECIMAL_COMMA.is_match(unsigned) {
        decimal(&digits.replace('.', "").replace(',', "."))
    } else {
        decimal(digits)
    }
}

/// The exact value of a number as JSON or a float's `Display` writes it.
pub fn decimal(text: &str) -> Option<BigRational> {
    let found = DECIMAL.captures(text).filter(|_| text.len() <= MAX_DIGITS)?;
    let fraction = found.get(3).map_or("", |digits| digits.as_str());
    let digits: BigInt = format!("{}{}{fraction}", &found[1], &found[2]).parse().ok()?;
    let exponent = found.get(4).map_or(Some(0), |exponent| exponent.as_str().parse::<i16>().ok())?;
    let exponent = Some(i32::from(exponent) - fraction.len() as i32).filter(|it| it.abs() <= MAX_DIGITS as i32)?;
    let power = BigInt::from(10).pow(exponent.unsigned_abs());
    Some(if exponent < 0 {
        product(&digits.into(), &BigRational::new_raw(1.into(), power))
    } else {
        (digits * power).into()
    })
}

/// The library reduces a fraction bit by bit, which takes a reply full of `1e4999` many seconds. Euclid's way takes a
/// few steps where one side is small.
fn product(a: &BigRational, b: &BigRational) -> BigRational {
    let (top, bottom) = (a.numer() * b.numer(), a.denom() * b.denom());
    let (mut common, mut rest) = (top.abs(), bottom.clone());
    while !rest.is_zero() {
        let next = &common % &rest;
        common = std::mem::replace(&mut rest, next);
    }
    BigRational::new_raw(top / &common, bottom / &common)
}

pub fn is_float(digits: &str) -> bool {
    let significant = digits.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count();
    digits.trim_end_matches('0').trim_end_matches('.').contains('.') && significant >= FLOAT_DIGITS
}

/// Equal but for a float's rounding. The gap must be small in itself too, or large numbers could differ by whole units.
fn is_near(a: &BigRational, b: &BigRational) -> bool {
    // Most numbers are far apart, and an exact difference from a vast one is slow.
    let [x, y] = [a, b].map(|value| value.to_f64().unwrap_or(f64::NAN));
    if (x - y).abs() > 1.0 + x.abs().min(y.abs()) {
        return false;
    }
    let gap = (a - b).abs().to_f64().unwrap_or(f64::INFINITY);
    gap <= 1e-6 && gap <= 1e-14 * a.abs().to_f64().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_the_librarys_in_lowest_terms() {
        let numbers = [(0, 1), (1, 1), (-6, 35), (14, 9), (1000, 1), (-1, 1000)];
        let numbers = numbers.map(|(top, bottom)| BigRational::new(top.into(), bottom.into()));
        for (a, b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
            assert_eq!(product(a, b).into_raw(), (a * b).into_raw());
        }
    }
}
