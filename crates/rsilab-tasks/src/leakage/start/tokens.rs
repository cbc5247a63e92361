//! A text as words and numbers, so that a copy reads the same as CSV, as JSON or as code.

use std::hash::{DefaultHasher, Hash, Hasher};

/// As many digits as outlast a trip through another program's printing.
pub const EXACT: i32 = 12;

#[derive(Default)]
pub struct Tokens {
    /// One for each word, whatever its letter case, and each number, however it is spelled.
    pub keys: Vec<u64>,
    /// Without their signs. `12,5` gives 12, 5 and 12.5.
    pub numbers: Vec<f64>,
}

impl Tokens {
    pub fn of(text: &str) -> Self {
        let mut tokens = Self::default();
        let mut previous = "";
        for word in words(text) {
            let number = Some(word).filter(|word| word.starts_with(is_digit)).and_then(|word| word.parse::<f64>().ok());
            tokens.keys.push(number.map_or_else(|| key(word.to_lowercase()), number_key));
            tokens.numbers.extend(number);
            let before = &text[..word.as_ptr().addr() - text.as_ptr().addr()];
            let follows_comma =
                !previous.is_empty() && before.strip_suffix(',').is_some_and(|rest| rest.ends_with(previous));
            if number.is_some() && follows_comma {
                tokens.numbers.extend(format!("{previous}.{word}").parse::<f64>());
            }
            previous = if number.is_some() { word } else { "" };
        }
        tokens
    }
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

/// Runs of letters and digits. A number keeps its point and exponent, and an escaped line end parts words.
pub fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let start = rest.find(|letter: char| letter.is_alphanumeric() || letter == '\\')?;
            rest = &rest[start..];
            let Some(escaped) = rest.strip_prefix('\\') else { break };
            rest = escaped.strip_prefix(['n', 'r', 't']).unwrap_or(escaped);
        }
        let is_number = rest.starts_with(is_digit);
        let continues = |at: usize, letter: char| {
            let is_mark = letter == '.' || "+-".contains(letter) && rest[..at].ends_with(['e', 'E']);
            letter.is_alphanumeric() || is_number && is_mark && rest[at + 1..].starts_with(is_digit)
        };
        let end = rest.char_indices().find(|&(at, letter)| !continues(at, letter)).map_or(rest.len(), |(at, _)| at);
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

pub fn key(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn number_key(number: f64) -> u64 {
    key(Digits::of(number, EXACT))
}

/// A magnitude rounded to some significant digits, as `whole` times ten to the `exponent`, with no trailing zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digits {
    pub whole: i64,
    pub exponent: i32,
}

impl Digits {
    pub fn of(number: f64, digits: i32) -> Self {
        if !number.is_normal() {
            return Self { whole: 0, exponent: 0 };
        }
        let exponent = number.abs().log10().floor() as i32 - (digits - 1);
        let mut rounded = Self { whole: (number.abs() / 10f64.powi(exponent)).round() as i64, exponent };
        while rounded.whole != 0 && rounded.whole % 10 == 0 {
            rounded = Self { whole: rounded.whole / 10, exponent: rounded.exponent + 1 };
        }
        rounded
    }
}
