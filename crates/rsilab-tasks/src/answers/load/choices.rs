//! One item's options, however its row lists them.

use rsilab_input::Error;
use rsilab_record::ContentId;
use serde_json::Value;

use super::cell::{self, field, text};
use super::columns::ChoiceColumns;
use super::rows::Sheet;
use crate::answers::lenient::{MAX_OPTIONS, Pattern, label, pattern};

static LABELLED: Pattern = pattern!(r"(?s)^\(?([A-Za-z]) ?(?:\)|[.:] )\s*(.*)$");
static INLINE_LABEL: Pattern = pattern!(r"(?:^|[,;]?\s+)\(?([A-Za-z]) ?(?:\)|[.:] )\s*");

#[derive(Default)]
pub struct Choices {
    pub texts: Vec<String>,
    /// The file's own names for them, if it has any.
    pub labels: Vec<String>,
    /// The positions of the right ones, if the options themselves say so.
    pub marked: Option<Vec<usize>>,
}

pub fn read(sheet: &Sheet<'_>, row: usize) -> Result<Choices, Error> {
    let cell = |column: &usize| sheet.table.cell(row, *column).replace("\r\n", "\n");
    let Some(first) = sheet.columns.choices.all().first() else { return Ok(Choices::default()) };
    let refuse = |cause: &str| Error::new(sheet.table.place(row, *first), cause);
    let mut choices = match &sheet.columns.choices {
        ChoiceColumns::Listed(column) => listed(&cell(column)).ok_or_else(|| {
            refuse(
                "this is no list of options. Write it as [\"first\", \"second\"], or give --choices COL,COL or none.",
            )
        })?,
        ChoiceColumns::Distractors(columns) => {
            let texts = sheet.columns.answers.iter().take(1).chain(columns).map(cell).collect();
            Choices { marked: Some(vec![0]), ..Choices::of(texts) }
        }
        columns => Choices::of(columns.all().iter().map(cell).collect()),
    };
    while choices.texts.pop_if(|last| last.is_empty()).is_some() {}
    if choices.texts.len() > MAX_OPTIONS {
        return Err(refuse("there are over 26 options. Give --choices none, and name them with --context."));
    }
    choices.remove_labels();
    choices.shuffle_marked(sheet.table.cell(row, sheet.columns.question));
    Ok(choices)
}

fn listed(cell: &str) -> Option<Choices> {
    match cell::nested(cell) {
        Some(value) => Choices::from_value(&value),
        None if cell.is_empty() => Some(Choices::default()),
        None => {
            let split = |mark: char| Vec::from_iter(cell.split(mark).map(|part| part.trim().to_owned()));
            let separated = ['\n', '|', ';'].into_iter().map(split).find(|parts| parts.len() > 1);
            after_labels(cell).or(separated).map(Choices::of)
        }
    }
}

/// As in `(A) red (B) green`.
fn after_labels(cell: &str) -> Option<Vec<String>> {
    let mut marks = Vec::new();
    for found in INLINE_LABEL.captures_iter(cell) {
        if marks.len() < MAX_OPTIONS && found[1].to_uppercase().starts_with(label(marks.len())) {
            marks.push(found.get_match().range());
        }
    }
    let ends = marks.iter().skip(1).map(|next| next.start).chain([cell.len()]);
    let texts = marks.iter().zip(ends).map(|(mark, end)| cell[mark.end..end].trim().to_owned());
    (marks.len() > 1 && marks[0].start == 0).then(|| texts.collect())
}

impl Choices {
    fn of(texts: Vec<String>) -> Self {
        Self { texts, ..Self::default() }
    }

    fn from_value(value: &Value) -> Option<Self> {
        let texts = |list: &Value| Some(Vec::from_iter(list.as_array()?.iter().map(text)));
        if let Some(items) = value.as_array() {
            let each = |names| items.iter().map(|item| field(item, names).map(text)).collect::<Option<Vec<_>>>();
            let labels = each(&["label", "key"]).unwrap_or_default();
            return Some(Self { labels, ..Self::of(each(&["text", "value", "content"]).or_else(|| texts(value))?) });
        }
        if let Some(inner) = field(value, &["text", "choices"]).filter(|inner| inner.is_array()) {
            let mut choices = Self::from_value(inner)?;
            choices.marked = field(value, &["labels"]).and_then(|marks| right_ones(marks.as_array()?.iter()));
            choices.labels.extend(field(value, &["label"]).and_then(texts).unwrap_or_default());
            return Some(choices);
        }
        let entries = value.as_object()?;
        let keys: Vec<String> = entries.keys().cloned().collect();
        Some(match right_ones(entries.values()) {
            Some(marked) if keys.iter().any(|key| key.len() > 1) => Self { marked: Some(marked), ..Self::of(keys) },
            _ => Self { labels: keys, ..Self::of(entries.values().map(text).collect()) },
        })
    }

    /// The program letters the options itself.
    fn remove_labels(&mut self) {
        let bare = |(position, text): (usize, &String)| {
            let found = LABELLED.captures(text).filter(|found| found[1].to_uppercase().starts_with(label(position)))?;
            Some(found[2].to_owned())
        };
        if let Some(texts) = self.texts.iter().enumerate().map(bare).collect() {
            self.texts = texts;
        }
    }

    /// Such sets put the right option first, which a program would soon learn.
    fn shuffle_marked(&mut self, question: &str) {
        let Some(marked) = &mut self.marked else { return };
        let mut order: Vec<usize> = (0..self.texts.len()).collect();
        order.sort_by_cached_key(|&at| ContentId::of(format!("{question}\n{}", self.texts[at]).as_bytes()));
        *marked = (0..order.len()).filter(|&at| marked.contains(&order[at])).collect();
        self.texts = order.into_iter().map(|at| self.texts[at].clone()).collect();
    }
}

/// `None` unless each mark is 0 or 1.
fn right_ones<'v>(marks: impl Iterator<Item = &'v Value>) -> Option<Vec<usize>> {
    let marks: Vec<f64> =
        marks.map(|mark| mark.as_f64().filter(|it| [0.0, 1.0].contains(it))).collect::<Option<_>>()?;
    Some((0..marks.len()).filter(|&at| marks[at] == 1.0).collect())
}
