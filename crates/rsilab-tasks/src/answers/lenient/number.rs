//! Which of a reply's numbers is its answer.

use std::cell::LazyCell;

use super::markup::plain;
use super::quantities::{Quantity, quantities};
use super::statement::{CLOSING_SENTENCES, Reply, bold_parts, sentences};
use super::{Pattern, pattern, units};

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

static OPENING: Pattern =
    pattern!(r"(?i)^(?:[^\w-]|- |about|approximately|around|roughly|exactly|therefore|thus|then|just|\w *=)*$");
static DOUBT: Pattern = pattern!(
    r"(?i)^(?:[\s,;-]*(?:and|to|vs\.?)?\s*",
    r"|\W*(?:\w+\W+){0,4}(?:or|maybe|perhaps|possibly|(?:could|might|may)(?: also)? be)\W+(?:\w+\W+){0,4})$",
);
static DENIAL: Pattern =
    pattern!(r"(?i)(?:\bnot|n't|\bnever|\bthan|\binstead of|\bnor|!=|\bwhether(?: \w+){0,4})(?: be| equal to)?\W*$");
static RESULT: Pattern = pattern!(r"(?:(?:^|[^!<>])=|\bequals) *$");
static NEGATIVE: Pattern = pattern!(r"(?i)(^|= *|\b(?:is|be) +|: *)(?:(?:negative|minus) +|- +)([0-9¤\\])");
static DOUBT_OR_BOUND: Pattern = pattern!(r"\b(?:or|and|maybe|perhaps|more|less|fewer)\b");
static BOUND: Pattern = pattern!(r"(?i)^(?:at (?:least|most)|up to|over|under) $");
static ASKS_FOR_BOUND: Pattern = pattern!(r"(?i)\b(?:least|most|minimum|maximum|fewest|smallest|largest|greatest)\b");
static REASON: Pattern = pattern!(r" because ");
static ASKED_SCALE: Pattern = pattern!(r"(?i)\b(?:how many|in) (dozen|thousand|million|billion)s?\b");
static COUNTED: Pattern = pattern!(r"^\)?\.?$|^\s*\([a-zA-Z ]+\)$|^(?: +[a-z]{2,}){1,2}$");

/// The value of a text that is one number, perhaps with its unit or with what it counts.
pub fn alone(text: &str) -> Option<Quantity> {
    let text = with_signs_joined(&plain(text));
    let [quantity] = &quantities(&text)[..] else {
        return in_words(&text).filter(|quantity| quantity.place.end == text.len());
    };
    // Without a space, the `m` of `2m` is more likely a variable.
    let ends_in_variable = text.strip_suffix(char::is_alphabetic).is_some_and(|it| it.ends_with(char::is_numeric));
    let rest = &text[quantity.place.end..];
    let is_whole_text = quantity.place.start == 0 && COUNTED.is_match(rest) && !DOUBT_OR_BOUND.is_match(rest);
    let is_list =
        text.split_once(',').is_some_and(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count() != 3);
    (is_whole_text && quantity.stands_alone && quantity.value.is_some() && !ends_in_variable && !is_list)
        .then(|| quantity.clone())
}

pub fn read(reply: &Reply, question: &str) -> Option<(String, Quantity)> {
    let ends_reply = |stated: &str| reply.text.ends_with(stated);
    for statement in &reply.statements {
        let stated = if statement.is_delimited { Some(&*statement.text) } else { sentences(&statement.text).next() };
        let text = prepared(stated?, question);
        let all = quantities(&text);
        let opens_with_number = all.first().is_some_and(|first| OPENING.is_match(&text[..first.place.start]));
        let opens_with_number = opens_with_number || in_words(&text).is_some();
        if statement.is_delimited || opens_with_number || statement.is_brief() && ends_reply(&statement.text) {
            return pick(&text, &all, opens_with_number, question);
        }
        if statement.afterword.as_ref().is_some_and(|later| has_only_result(&all, later, question)) {
            return pick(&text, &all, false, question);
        }
    }
    unstated(&reply.text, question)
}

/// Whether the one stated number is not the question's, and any later numbers only check it.
fn has_only_result(stated: &[Quantity], later: &str, question: &str) -> bool {
    let [result] = stated else { return false };
    // In a check, `42 / 3` is a division and no fraction.
    let (given, later) = (quantities(&plain(question)), quantities(&plain(later).replace('/', " by ")));
    let is_given = |found: &Quantity| given.iter().any(|other| other.value == found.value);
    let is_result = |found: &Quantity| found.value == result.value;
    let is_check = later.iter().any(is_result) && later.iter().all(|found| is_result(found) || is_given(found));
    !is_given(result) && (later.is_empty() || is_check)
}

/// From a first line that has nothing else, or from the last sentence that has a number.
fn unstated(reply: &str, question: &str) -> Option<(String, Quantity)> {
    let has_digit = |text: &&str| text.contains(char::is_numeric);
    let is_prose =
        |text: &str| text.split_whitespace().any(|word| word.chars().filter(|it| it.is_alphabetic()).count() > 2);
    let sentence = match reply.split_once('\n') {
        Some((first, rest)) if alone(first).is_some() && is_prose(rest) && !is_doubted(reply) => first,
        _ if !is_prose(reply) => reply,
        _ if let Some(first) = opening_with_bold_answer(reply, question) => first,
        _ => sentences(reply).rev().take(CLOSING_SENTENCES).find(has_digit).or_else(|| sentences(reply).last())?,
    };
    let text = prepared(sentence, question);
    let found = pick(&text, &quantities(&text), false, question);
    match bold_parts(sentence).into_iter().filter(has_digit).collect::<Vec<_>>()[..] {
        [bold] if found.is_some() => {
            let text = prepared(bold, question);
            pick(&text, &quantities(&text), false, question)
        }
        _ => found,
    }
}

/// The first line, if it is one sentence that has the reply's only bold number, and the question lacks that.
fn opening_with_bold_answer<'r>(reply: &'r str, question: &str) -> Option<&'r str> {
    let first = sentences(reply).next().filter(|first| reply.lines().next().map(str::trim) == Some(first))?;
    let [bold] = Vec::from_iter(bold_parts(reply).into_iter().filter(|it| it.contains(char::is_numeric)))[..] else {
        return None;
    };
    let value = alone(bold)?.value;
    (bold_parts(first).contains(&bold) && quantities(&plain(question)).iter().all(|it| it.value != value))
        .then_some(first)
}

fn is_doubted(reply: &str) -> bool {
    sentences(reply).next().is_some_and(|first| first.contains('\n'))
}

fn pick(text: &str, all: &[Quantity], first_counts: bool, question: &str) -> Option<(String, Quantity)> {
    if all.is_empty() {
        return in_words(text).map(|quantity| (text[quantity.place.clone()].to_owned(), quantity));
    }
    let before = |at: usize| &text[at.checked_sub(1).map_or(0, |last| all[last].place.end)..all[at].place.start];
    let affirmed = || (0..all.len()).filter(|&at| !DENIAL.is_match(before(at)));
    let given = LazyCell::new(|| quantities(&plain(question)));
    let is_given = |at: &usize| given.iter().any(|other| other.value == all[*at].value);
    let opening = affirmed().next().filter(|&at| first_counts && at == 0 && all[at].stands_alone);
    let result = affirmed().rfind(|&at| all[at].stands_alone && RESULT.is_match(before(at)));
    // A closing sentence often repeats the question's own numbers after its answer.
    let has_choice = all.len() > 1;
    let last = || affirmed().rfind(|at| has_choice && !is_given(at)).or_else(|| affirmed().next_back());
    let at = opening.or(result).or_else(last)?;

    let is_doubt = |later: usize| {
        (1..all.len()).contains(&later) && !all[later].equals(&all[later - 1]) && DOUBT.is_match(before(later))
    };
    let chosen = &all[at];
    let is_bound = BOUND.is_match(&text[..chosen.place.start]) && !ASKS_FOR_BOUND.is_match(question);
    (chosen.stands_alone && !is_bound && !is_doubt(at) && !is_doubt(at + 1))
        .then(|| (text[chosen.place.clone()].replace(super::markup::DOLLAR, "$"), chosen.clone()))
}

/// Plain, and without a reason that follows a number. Asked how many dozen, `2 dozen` is 2.
fn prepared(sentence: &str, question: &str) -> String {
    let mut text = with_signs_joined(&plain(sentence));
    let reason = REASON.find(&text).map(|reason| reason.start());
    text.truncate(reason.filter(|&start| text[..start].contains(char::is_numeric)).unwrap_or(text.len()));
    ASKED_SCALE.captures(question).map_or(text.clone(), |scale| text.replace(&scale[1].to_lowercase(), "of them"))
}

fn with_signs_joined(text: &str) -> String {
    NEGATIVE.replace_all(text, "$1-$2").into_owned()
}

/// A number below a hundred that the text opens with, unless another follows.
fn in_words(text: &str) -> Option<Quantity> {
    let small = |word: &str| SMALL.split(' ').position(|name| name.eq_ignore_ascii_case(word));
    let tens = |word: &str| TENS.split(' ').position(|name| name.eq_ignore_ascii_case(word)).map(|at| 10 * (at + 2));
    let words: Vec<&str> = text.split([' ', '-']).map(|word| word.trim_end_matches(['.', ',', '!'])).collect();
    let ones = words.get(1).and_then(|word| small(word)).filter(|ones| (1..10).contains(ones));
    let (value, count) = match (tens(words[0]), ones) {
        (Some(tens), Some(ones)) => (tens + ones, 2),
        (tens, _) => (tens.or_else(|| small(words[0]))?, 1),
    };
    let changes_it = |word: &&str| {
        small(word).or(tens(word)).is_some()
            || units::scale(word, false).is_some()
            || ["half", "third", "quarter", "fourth", "fifth"].contains(&word.trim_end_matches('s'))
    };
    let end = text.ceil_char_boundary(words[..count].iter().map(|word| word.len() + 1).sum::<usize>() - 1);
    (words.len() <= count + 1 && !words[count..].iter().any(changes_it)).then(|| Quantity::whole(value as u64, 0..end))
}
