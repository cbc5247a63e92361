//! Says how a question set was read.

use rsilab_input::wording::{count, some_of};

use super::rows::{Row, Sheet};
use crate::answers::Checker;

/// From this many items on, one right letter for all is no accident.
const MANY_ITEMS: usize = 20;

pub fn of_columns(sheets: &[Sheet<'_>]) -> Vec<String> {
    let mut lines: Vec<String> = sheets.iter().flat_map(|sheet| sheet.table.notes.clone()).collect();
    lines.dedup();
    let Sheet { table, columns } = &sheets[0];
    let names = |columns: &[usize]| some_of(columns.iter().map(|&column| table.label(column)), 8);
    let jobs = [
        ("the question", std::slice::from_ref(&columns.question)),
        ("its context", &columns.context[..]),
        ("its choices", columns.choices.all()),
        ("the answer", &columns.answers[..]),
        ("the id", columns.id.as_slice()),
        ("the family", columns.family.as_slice()),
    ];
    let jobs = jobs.into_iter().filter(|(_, columns)| !columns.is_empty());
    lines.push(format!(
        "Columns: {}.",
        Vec::from_iter(jobs.map(|(job, it)| format!("{} for {job}", names(it)))).join("; ")
    ));
    if !columns.others.is_empty() {
        lines.push(format!(
            "The improver also sees {} on development questions. The program does not, unless --context names them.",
            names(&columns.others)
        ));
    }
    if columns.family.is_none() && sheets.len() == 1 {
        lines.push("No column ties related items together; --family names one.".into());
    }
    lines
}

pub fn of_checkers(rows: &[Row], has_scorer: bool) -> String {
    let items = count(rows.len(), "item");
    let name = |row: &Row| match row.item.checker {
        Checker::Lenient { .. } => "lenient",
        Checker::Exact { .. } => "exact",
        Checker::Numeric { .. } => "numeric",
    };
    let counts =
        ["lenient", "exact", "numeric"].map(|kind| (rows.iter().filter(|row| name(row) == kind).count(), kind));
    match Vec::from_iter(counts.into_iter().filter(|(number, _)| *number > 0))[..] {
        _ if has_scorer => format!("{items}, scored by your own scorer."),
        [(_, kind)] => format!("{items}, under the {kind} checker."),
        ref several => {
            format!("{items}: {}.", Vec::from_iter(several.iter().map(|(it, kind)| format!("{it} {kind}"))).join(", "))
        }
    }
}

pub fn warnings(rows: &[Row]) -> Vec<String> {
    let is_constant = rows.len() >= MANY_ITEMS && rows.iter().all(|row| row.item.checker == rows[0].item.checker);
    let is_answered = rows.first().is_some_and(|row| !row.item.checker.accepted().is_empty());
    let constant = "Every item has the same answer, so a program can score without reading the question.";
    Vec::from_iter((is_constant && is_answered).then(|| constant.to_owned()))
}
