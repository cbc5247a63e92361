//! The default checker, which forgives the form of an answer and never its value.
//!
//! Invariant: it reads one answer from a reply. Which one depends on the kind of the expected answer, and never on its
//! value, so naming several candidates gains nothing.

mod equivalence;
mod formula;
#[cfg(test)]
mod fuzz;
mod marker;
mod markup;
mod number;
mod options;
mod quantities;
mod statement;
mod syntax;
#[cfg(test)]
mod tests;
mod units;
mod value;
mod words;

pub(super) use rsilab_input::{Pattern, pattern};

use self::formula::Formula;
pub use self::marker::Marker;
pub use self::options::{MAX_OPTIONS, label, labels_in_key};
use self::quantities::Quantity;
pub use self::quantities::decimal;
use self::statement::Reply;

/// Its leading zeros are part of its value.
static BITS: Pattern = pattern!(r"^0[01]{3,}$");

/// What the program was asked.
#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    pub question: &'a str,
    pub choices: &'a [&'a str],
}

/// The answers that one question accepts, each as it is written and as it was understood.
pub struct Key<'a>(Vec<(&'a str, Expected)>);

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The part of the reply that was taken for its answer; `None` if it gives none, or several.
    pub answer: Option<String>,
    pub is_right: bool,
}

enum Expected {
    /// By their positions.
    Options(Vec<usize>),
    Number(Quantity),
    Formula(Formula),
    Words,
}

impl Expected {
    fn of(text: &str, asked: Asked<'_>) -> Self {
        if let Some(positions) = options::expected(text, asked) {
            Self::Options(positions)
        } else if BITS.is_match(text) {
            Self::Words
        } else if let Some(quantity) = number::alone(text) {
            Self::Number(quantity)
        } else {
            Formula::expected(text).map_or(Self::Words, Self::Formula)
        }
    }
}

impl Reading {
    fn of<T>(found: Option<(String, T)>, is_right: impl FnOnce(&T) -> bool) -> Self {
        let is_right = found.as_ref().is_some_and(|(_, value)| is_right(value));
        Self { answer: found.map(|(text, _)| text), is_right }
    }
}

impl<'a> Key<'a> {
    pub fn new(accepted: &'a [String], asked: Asked<'_>) -> Self {
        Self(accepted.iter().map(|text| (text.as_str(), Expected::of(text, asked))).collect())
    }

    pub fn check(&self, asked: Asked<'_>, reply: &str) -> Reading {
        let reply = Reply::new(reply);
        let mut first = None;
        for (text, expected) in &self.0 {
            let reading = check_one(text, expected, asked, &reply);
            if reading.is_right {
                return reading;
            }
            first.get_or_insert(reading);
        }
        first.unwrap_or(Reading { answer: None, is_right: false })
    }
}

fn check_one(written: &str, expected: &Expected, asked: Asked<'_>, reply: &Reply) -> Reading {
    // However strange an answer is, it equals itself.
    let stated = reply.statements.first().map(|statement| &statement.text);
    let is_copy = |text: &&String| text.split_whitespace().eq(written.split_whitespace());
    if let Some(copy) = stated.into_iter().chain([&reply.text]).find(is_copy) {
        return Reading { answer: Some(copy.clone()), is_right: true };
    }
    match expected {
        Expected::Options(right) => Reading::of(options::read(reply, asked), |given| given == right),
        Expected::Number(right) => Reading::of(number::read(reply, asked.question), |given| {
            given.equals(right)
                && (right.unit.is_some() || !units::is_other_than_asked(given.unit.as_ref(), asked.question))
        }),
        Expected::Formula(right) => Reading::of(formula::read(reply), |given| right.accepts(given, asked.question)),
        Expected::Words => Reading::of(words::read(reply), |given| given.contains(&words::normal(written))),
    }
}

/// Whether two short answers, such as an option and a key, have the same value.
pub fn is_same_answer(a: &str, b: &str) -> bool {
    match (number::alone(a), number::alone(b)) {
        (Some(a), Some(b)) => a.equals(&b),
        _ => words::normal(a) == words::normal(b),
    }
}

/// The answer in which a worked solution ends, if the text is one.
pub fn answer_of_solution(text: &str) -> Option<String> {
    const PROSE_WORDS: usize = 6;
    let reply = Reply::new(text);
    let is_prose = text.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic)).count() >= PROSE_WORDS;
    let last_line = reply.text.lines().last().unwrap_or_default();
    let ends_text = |stated: &str| stated.lines().last().is_some_and(|end| last_line.contains(end));
    let answer = match reply.statements.iter().find(|it| it.is_delimited || ends_text(&it.text)) {
        Some(statement) if statement.is_delimited => statement.text.clone(),
        Some(statement) => statement::sentences(&statement.text).next()?.trim_end_matches('.').to_owned(),
        None if is_prose && (text.contains('=') || number::alone(last_line).is_some()) => {
            statement::sentences(last_line).last().and_then(|last| number::read(&Reply::new(last), ""))?.0
        }
        None => return None,
    };
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}

/// The value of an answer that is one number.
pub fn number_in(answer: &str) -> Option<f64> {
    number::alone(answer).and_then(|quantity| num_traits::ToPrimitive::to_f64(&quantity.value?))
}
