//! When two questions are the same, and what in a starting file gives an answer away.

use rsilab_input::wording::folded;
use rsilab_record::Leak;

use super::{AnswerItem, Answers, Checker};
use crate::leakage::Text;
use crate::leakage::start::{Truth, TruthKind, find_truths};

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

pub fn in_start(texts: &[Text<'_>], development: &Answers, held_out: &Answers) -> Vec<Leak> {
    let [development, held_out] = [development, held_out].map(|side| Vec::from_iter(side.0.iter().map(truth)));
    find_truths(texts, &development, &held_out, TruthKind::Answers)
}

fn truth(item: &AnswerItem) -> Truth<'_> {
    let (number, text) = match &item.checker {
        Checker::Numeric { value, .. } => (Some(*value), None),
        Checker::Exact { answer } => (answer.trim().parse().ok(), Some(answer.as_str())),
    };
    Truth { case: &item.case.id, question: item.question(), numbers: Vec::from_iter(number), text }
}
