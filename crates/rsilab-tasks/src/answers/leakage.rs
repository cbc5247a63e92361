//! When two questions are the same, and what in a starting file gives an answer away.

use std::collections::{BTreeSet, HashMap};

use rsilab_input::wording::folded;
use rsilab_record::{ContentId, Leak};

use super::lenient::{labels_in_key, number_in};
use super::{AnswerItem, Answers, Checker};
use crate::leakage::start::{Truth, TruthKind, find_truths};
use crate::leakage::{Fingerprint, Text, hash, sample_of};

/// Case, spacing and a closing mark do not make another question. Other marks do: `2+3` is not `2-3`.
pub fn normal_question(text: &str) -> String {
    let mut normal = String::new();
    for word in folded(text).trim_end_matches(['?', '.', ' ']).split(' ') {
        // `1 23` and `12 3` stay apart.
        if normal.ends_with(char::is_alphanumeric) && word.starts_with(char::is_alphanumeric) {
            normal.push(' ');
        }
        normal.push_str(word);
    }
    normal
}

/// What two items that pose the same question have in common. "Which is true?" is a new one with each set of options.
pub fn identity(item: &AnswerItem) -> String {
    let mut choices: Vec<String> = item.choices().into_iter().map(folded).collect();
    choices.sort();
    let context = Some(normal_question(item.context())).filter(|context| !context.is_empty());
    Vec::from_iter([normal_question(item.question())].into_iter().chain(context).chain(choices)).join("\n")
}

/// A name that no order of rows changes.
pub fn name_from_text(prefix: char, text: &str) -> String {
    format!("{prefix}{}", &ContentId::of(text.as_bytes()).hex()[..10])
}

/// Of each question's own words, together with its id and its answer. Words that many questions have are a template's.
pub fn samples(answers: &Answers) -> Vec<Vec<Fingerprint>> {
    let words = |item: &AnswerItem| -> BTreeSet<String> {
        let text = folded(item.question());
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    };
    let questions: Vec<_> = answers.items.iter().map(words).collect();
    let mut counts = HashMap::<&String, usize>::new();
    questions.iter().flatten().for_each(|word| *counts.entry(word).or_default() += 1);
    let sample = |(item, words): (&AnswerItem, &BTreeSet<String>)| {
        let Truth { case, numbers, text, .. } = truth(item);
        let mut answer = numbers.first().map_or_else(|| folded(text.unwrap_or_default()), f64::to_string);
        let mut case = case;
        // A name that comes from the text changes with it. Without a name, a letter would say too little.
        if case == name_from_text('q', &identity(item)) {
            let right = labels_in_key(text.unwrap_or_default()).and_then(|key| item.choices().get(key[0]).copied());
            (case, answer) = ("", right.map_or(answer, folded));
        }
        let own = words.iter().filter(|word| 4 * counts[word] <= questions.len().max(4));
        Vec::from_iter(sample_of(own.map(|word| hash(format!("{case}\n{answer}\n{word}").as_bytes()))))
    };
    answers.items.iter().zip(&questions).map(sample).collect()
}

pub fn in_start(texts: &[Text<'_>], development: &Answers, held_out: &Answers) -> Vec<Leak> {
    let [development, held_out] = [development, held_out].map(|side| Vec::from_iter(side.items.iter().map(truth)));
    find_truths(texts, &development, &held_out, TruthKind::Answers)
}

fn truth(item: &AnswerItem) -> Truth<'_> {
    let (number, text) = match &item.checker {
        Checker::Numeric { value, .. } => (Some(*value), None),
        Checker::Exact { answer } => (answer.trim().parse().ok(), Some(answer.as_str())),
        Checker::Lenient { accepted } => {
            let answer = accepted.first().map(String::as_str);
            (answer.and_then(|answer| answer.parse().ok().or_else(|| number_in(answer))), answer)
        }
    };
    Truth { case: &item.case.id, question: item.question(), numbers: Vec::from_iter(number), text }
}
