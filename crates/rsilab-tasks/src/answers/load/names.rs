//! Gives each item its id and its family, and keeps the two files of a published split apart.
//!
//! Invariant: no name depends on the order of the rows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rsilab_input::Error;
use rsilab_input::wording::{count, quoted};
use rsilab_record::ContentId;

use super::rows::{Row, Sheet};
use crate::answers::leakage::{identity, name_from_text, normal_question};

/// With fewer distinct ones, a context is an instruction that the set shares, and no passage.
const MIN_PASSAGES: usize = 10;

/// In the order of their ids.
pub fn name(
    rows: Vec<Row>,
    sheets: &[Sheet<'_>],
    sample: Option<u32>,
    summary: &mut Vec<String>,
) -> Result<Vec<Row>, Error> {
    let place = |row: &Row| sheets[row.sheet].table.row_place(row.row);
    refuse_repeated_ids(&rows, &place)?;
    let mut rows: Vec<(String, Row)> = rows.into_iter().map(|row| (identity(&row.item), row)).collect();
    // The final file comes first, so that it keeps what both have.
    rows.sort_by_cached_key(|(identity, row)| {
        (!row.is_final(), ContentId::of(identity.as_bytes()), serde_json::to_string(&row.item).ok())
    });
    let passages = name_by_passage(&mut rows);
    summary.extend(passages.then(|| "Questions on one passage are one family.".to_owned()));
    summary.extend(leave_out_overlap(&mut rows, passages));
    summary.extend(leave_out_repeats(&mut rows));
    if let Some(size) = sample {
        let (before, mut taken) = (rows.len(), [0, 0]);
        rows.retain(|(_, row)| {
            taken[row.sheet] += 1;
            taken[row.sheet] <= size
        });
        summary
            .extend((rows.len() < before).then(|| format!("The items are a sample of the {before} that there are.")));
    }
    let rows = with_ids(rows);
    let final_families: HashSet<&String> =
        rows.iter().filter(|it| it.is_final()).map(|it| &it.item.case.family).collect();
    if let Some(row) = rows.iter().find(|row| !row.is_final() && final_families.contains(&row.item.case.family)) {
        let cause =
            format!("the family {} is in the final file too, so it is not unseen", quoted(&row.item.case.family));
        let hint = "Give --family none to hold out questions, or leave out --final to hold out whole families.";
        return Err(Error::new(place(row), format!("{cause}. {hint}")));
    }
    if rows.iter().all(Row::is_final) {
        return Err(Error::new(
            &sheets[0].table.file,
            "every question is in the final file too. Give two different files.",
        ));
    }
    Ok(rows)
}

fn refuse_repeated_ids(rows: &[Row], place: &dyn Fn(&Row) -> String) -> Result<(), Error> {
    let mut faults = Error::default();
    let mut seen = HashMap::new();
    for row in rows.iter().filter(|row| !row.item.case.id.is_empty()) {
        if let Some(above) = seen.insert((row.sheet, &row.item.case.id), row) {
            let cause = format!("the id {} is also that of {}", quoted(&row.item.case.id), place(above));
            faults.add(place(row), format!("{cause}. Give each item its own, or give --id none."));
        }
    }
    faults.or(())
}

/// Whether it did.
fn name_by_passage(rows: &mut [(String, Row)]) -> bool {
    let with_context = || rows.iter().map(|(_, row)| row.item.context()).filter(|context| !context.is_empty());
    let passages = with_context().collect::<HashSet<_>>().len();
    let has_families = rows.iter().any(|(_, row)| !row.item.case.family.is_empty());
    if has_families || passages < MIN_PASSAGES || passages == with_context().count() {
        return false;
    }
    for (_, row) in rows.iter_mut().filter(|(_, row)| !row.item.context().is_empty()) {
        row.item.case.family = name_from_text('p', &normal_question(row.item.context()));
    }
    true
}

/// Published splits often share a few questions.
fn leave_out_overlap(rows: &mut Vec<(String, Row)>, by_passage: bool) -> Option<String> {
    let subject = |(identity, row): &(String, Row)| {
        Some(&row.item.case.family).filter(|family| by_passage && !family.is_empty()).unwrap_or(identity).clone()
    };
    let held_out: HashSet<String> = rows.iter().filter(|(_, row)| row.is_final()).map(subject).collect();
    let left_out = rows.extract_if(.., |row| !row.1.is_final() && held_out.contains(&subject(row))).count();
    let what = if by_passage { "whose passage" } else { "that" };
    (left_out > 0)
        .then(|| format!("Left out {} {what} the final file has too.", count(left_out, "development question")))
}

fn leave_out_repeats(rows: &mut Vec<(String, Row)>) -> Option<String> {
    let before = rows.len();
    rows.dedup_by(|(_, a), (_, b)| {
        a.item.case.id.is_empty() && a.item.case == b.item.case && a.item.checker == b.item.checker
    });
    (rows.len() < before).then(|| format!("Left out {} of an earlier item.", count(before - rows.len(), "repeat")))
}

fn with_ids(rows: Vec<(String, Row)>) -> Vec<Row> {
    let ids = |is_final| rows.iter().filter(move |(_, it)| it.is_final() == is_final).map(|(_, it)| &it.item.case.id);
    let development_ids: BTreeSet<&String> = ids(false).filter(|id| !id.is_empty()).collect();
    // Each file of a split may count from 0.
    let final_prefix = if ids(true).any(|id| development_ids.contains(id)) { "final/" } else { "" };
    let mut named = BTreeMap::new();
    for (identity, mut row) in rows {
        let own = match &row.item.case.id {
            id if id.is_empty() => name_from_text('q', &identity),
            id if row.is_final() => format!("{final_prefix}{id}"),
            id => id.clone(),
        };
        let is_derived = row.item.case.id.is_empty();
        let candidates = (2..).map(|number| format!("{own}-{number}"));
        let id = [own.clone()].into_iter().chain(candidates).find(|id| !named.contains_key(id)).unwrap_or_default();
        if row.item.case.family.is_empty() {
            row.item.case.family = if is_derived { own } else { id.clone() };
        }
        row.item.case.id.clone_from(&id);
        named.insert(id, row);
    }
    named.into_values().collect()
}
