//! Final data among the files that a system starts from.
//!
//! Invariant: only what development data cannot explain counts, and only far beyond chance. This catches a copy
//! left there by accident, not one that someone encoded. No leak quotes what was found.

mod named;
mod numbers;
mod tally;
pub mod tokens;

use rsilab_record::Leak;

pub use self::tally::Tally;
use self::tokens::Tokens;
use crate::Dataset;

/// A path and its text: a file of a program or an improver, or a starting history as JSON.
pub type Text<'a> = (&'a str, &'a str);

/// What a program must find out on one case.
pub struct Truth<'a> {
    pub case: &'a str,
    /// Another name that a text may know the case by, or empty.
    pub question: &'a str,
    pub numbers: Vec<f64>,
    /// The answer, if it is given as text. It may be among the numbers too.
    pub text: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TruthKind {
    /// A case has many, and each is a number.
    Outcomes,
    /// A case has one, which may be several words.
    Answers,
}

/// At most one leak for each text, whose path is its `development`.
pub fn leaks_in_start(texts: &[Text<'_>], development: &Dataset, held_out: &Dataset) -> Vec<Leak> {
    if held_out.case(0).is_none() {
        return Vec::new();
    }
    let mut texts = texts.to_vec();
    texts.sort_unstable();
    texts.dedup();
    held_out.leaks_in_start(&texts, development)
}

/// Searches the texts for the truths of final cases.
pub fn find_truths(
    texts: &[Text<'_>],
    development: &[Truth<'_>],
    held_out: &[Truth<'_>],
    kind: TruthKind,
) -> Vec<Leak> {
    let cause = match kind {
        TruthKind::Outcomes => "a starting file holds final outcomes",
        TruthKind::Answers => "a starting file holds final answers",
    };
    let numbers = numbers::KnownNumbers::new(development, held_out);
    let named = named::Cases::new(development, held_out, kind);
    let mut leaks = Vec::new();
    for &(path, text) in texts {
        let tokens = Tokens::of(text);
        if let Some(case) = numbers.find(&tokens.numbers).or_else(|| named.find(&tokens.keys)) {
            leaks.push(Leak { development: path.into(), held_out: case.into(), cause: cause.into() });
        }
    }
    leaks
}
