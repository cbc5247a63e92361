//! How the answers of a multiple-choice set name their options. One way holds for the whole set.

use rsilab_input::Error;

use super::cell;
use super::choices::Choices;
use crate::answers::KeyKind;
use crate::answers::lenient::{is_same_answer, labels_in_key};

const HINT: &str = "Say which with --key letter, text, from-0 or from-1 (`key` in a scenario).";

/// One item's key, with its options.
pub struct Key<'a> {
    pub cell: &'a str,
    pub choices: &'a Choices,
    pub place: &'a dyn Fn() -> String,
}

impl KeyKind {
    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::Letter => "the letter of an option",
            Self::Text => "the text of an option",
            Self::FromZero => "the number of an option, from 0",
            Self::FromOne => "the number of an option, from 1",
        }
    }

    /// The right options' positions. A list names several, which must all be given.
    pub(super) fn positions(self, cell: &str, choices: &Choices) -> Option<Vec<usize>> {
        let whole = self.of_one(cell, choices);
        let listed = || {
            let parts: Option<Vec<_>> =
                cell::nested(cell)?.as_array()?.iter().map(|part| self.of_one(&cell::text(part), choices)).collect();
            Some(parts?.concat())
        };
        let mut positions = whole.or_else(listed).filter(|all| all.iter().all(|at| *at < choices.texts.len()))?;
        positions.sort_unstable();
        Some(positions).filter(|positions| !positions.is_empty())
    }

    fn of_one(self, key: &str, choices: &Choices) -> Option<Vec<usize>> {
        let texts = &choices.texts;
        let number = || key.strip_suffix(".0").unwrap_or(key).parse::<usize>().ok();
        let position = match self {
            Self::Letter if choices.labels.iter().any(|label| label == key) => {
                choices.labels.iter().position(|label| label == key)
            }
            // As in `B) Paris` or `option_b`.
            Self::Letter => {
                let label = key.split_once([')', '.']).filter(|(label, _)| label.len() <= 2).map_or(key, |it| it.0);
                let word =
                    |word: &str| label.get(..word.len()).filter(|it| it.eq_ignore_ascii_case(word)).map(str::len);
                let start = word("option").or_else(|| word("choice")).unwrap_or(0);
                return labels_in_key(label[start..].trim_start_matches([' ', '_']));
            }
            Self::Text => texts.iter().position(|text| text == key).or_else(|| {
                let mut same = (0..texts.len()).filter(|&at| is_same_answer(&texts[at], key));
                same.next().filter(|_| same.next().is_none())
            }),
            Self::FromZero => number(),
            Self::FromOne => number()?.checked_sub(1),
        };
        position.map(|position| vec![position])
    }
}

/// The one way that fits every key.
pub fn kind(keys: &[Key<'_>], declared: Option<KeyKind>) -> Result<KeyKind, Error> {
    if let Some(key) = keys.last().filter(|_| declared.is_none() && keys.iter().all(|key| key.cell == "-1")) {
        let cause = "every answer is -1, as in a test split whose answers are withheld. Use the validation split.";
        return Err(Error::new((key.place)(), cause));
    }
    let misfits = |kind: KeyKind| keys.iter().filter(move |key| kind.positions(key.cell, key.choices).is_none());
    let all = [KeyKind::Letter, KeyKind::Text, KeyKind::FromZero, KeyKind::FromOne];
    let tried = declared.as_ref().map_or(&all[..], std::slice::from_ref);
    let fitting: Vec<KeyKind> = tried.iter().copied().filter(|kind| misfits(*kind).next().is_none()).collect();
    let Some(&first) = fitting.first() else {
        let nearest = tried.iter().copied().min_by_key(|kind| misfits(*kind).count()).unwrap_or(KeyKind::Letter);
        let mut faults = Error::default();
        for key in misfits(nearest) {
            let hint = "Correct it, or name the columns with --answer and --choices.";
            faults.add((key.place)(), format!("this is not {}. {hint}", nearest.in_words()));
        }
        return Err(faults);
    };
    for &other in fitting.iter().filter(|_| first != KeyKind::Letter) {
        let differs = |key: &&Key| first.positions(key.cell, key.choices) != other.positions(key.cell, key.choices);
        if let Some(key) = keys.iter().find(differs) {
            let cause = format!("every answer could be {} or {}", first.in_words(), other.in_words());
            return Err(Error::new((key.place)(), format!("{cause}. {HINT}")));
        }
    }
    Ok(first)
}
