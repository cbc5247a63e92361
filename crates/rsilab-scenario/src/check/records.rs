//! What must hold among the records of a data set: distinct ids, and no related records across its split.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use rsilab_input::table::{Decimal, number};
use rsilab_input::wording::{count, folded, is_placeholder, quoted};
use rsilab_record::{Case, Features, FindingCode};
use rsilab_tasks::pool::{Cell, Pool, PoolGroup};
use rsilab_tasks::{Dataset, answers, leakage};

use super::Findings;

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnRole {
    Id,
    Group,
    Family,
    Split,
    Outcome,
    DerivedFrom,
    Question,
    Input,
}

impl ColumnRole {
    pub fn of(column: &str) -> Self {
        match folded(column).replace(' ', "_").as_str() {
            "id" | "record_id" => Self::Id,
            "group" | "group_id" => Self::Group,
            "family" | "family_id" => Self::Family,
            "split" | "partition" => Self::Split,
            "outcome" | "outcomes" => Self::Outcome,
            "derived_from" => Self::DerivedFrom,
            "question" => Self::Question,
            _ => Self::Input,
        }
    }
}

/// A field that is absent is empty.
#[derive(Default)]
pub struct Record {
    place: String,
    id: String,
    group: String,
    family: String,
    split: String,
    outcome: String,
    question: String,
    derived_from: Vec<String>,
    /// All other values, joined.
    inputs: String,
    has_placeholder: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Development,
    Final,
}

impl Record {
    pub fn new(place: String) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn has_id(&self) -> bool {
        !self.id.is_empty()
    }

    pub fn set(&mut self, role: ColumnRole, value: &str) {
        // An input may well be `<100>` or a line of code.
        self.has_placeholder |= role != ColumnRole::Input && is_placeholder(value);
        match role {
            ColumnRole::Id => self.id = value.into(),
            ColumnRole::Group => self.group = value.into(),
            ColumnRole::Family => self.family = value.into(),
            ColumnRole::Split => self.split = value.to_lowercase(),
            ColumnRole::Outcome => self.outcome = value.into(),
            ColumnRole::Question => self.question = answers::normal_question(value),
            ColumnRole::DerivedFrom => {
                self.derived_from.extend(value.split(';').map(str::trim).filter(|id| !id.is_empty()).map(String::from));
            }
            ColumnRole::Input => self.inputs.extend([value, "\u{1f}"]),
        }
    }

    fn side(&self) -> Option<Side> {
        match self.split.as_str() {
            "development" | "dev" | "train" | "training" | "validation" | "selection" => Some(Side::Development),
            "final" | "test" | "protected" | "audit" | "holdout" => Some(Side::Final),
            _ => None,
        }
    }

    fn number(&self) -> Option<f64> {
        number::parse(&self.outcome, Decimal::Point).or_else(|| number::parse(&self.outcome, Decimal::Comma))
    }
}

pub fn check(records: &[Record], needs_ids: bool, is_answers: bool, findings: &mut Findings) {
    let has = |field: fn(&Record) -> &str| records.iter().any(|record| !field(record).is_empty());
    let has_split = has(|record| &record.split);
    let has_families = has(|record| &record.family);
    let mut ids: HashMap<&str, &Record> = HashMap::new();
    let mut groups: HashMap<&str, &Record> = HashMap::new();
    let recorded = records.iter().filter(|record| !number::is_missing(&record.outcome));
    let numeric = 2 * recorded.clone().filter(|record| record.number().is_some()).count() >= recorded.count();
    for record in records {
        let mut fault = |cause: String| findings.faults.add(&record.place, cause);
        if record.id.is_empty() && needs_ids {
            fault("this record has no `id`. Give it one.".into());
        } else if let Some(first) = ids.insert(&record.id, record).filter(|_| needs_ids) {
            fault(format!("the id {} is also that of {}. Give each record its own.", quoted(&record.id), first.place));
        }
        if record.has_placeholder {
            fault("this record holds a placeholder. Write the real value.".into());
        } else if numeric && record.number().is_none() && !number::is_missing(&record.outcome) {
            fault("the outcome is not a number. Write one, or leave it empty if it is missing.".into());
        }
        if has_split && record.side().is_none() {
            fault(format!("the split is {}. Write development or final.", quoted(&record.split)));
        }
        if has_split && has_families && record.family.is_empty() {
            fault("this record has no family, so its separation cannot be checked. Give it one.".into());
        }
        let first = *groups.entry(&record.group).or_insert(record);
        if !record.group.is_empty() && first.family != record.family {
            fault(format!("the group {} has another family at {}. Give it one.", quoted(&record.group), first.place));
        }
    }
    for record in records {
        for origin in record.derived_from.iter().filter(|id| !ids.contains_key(&***id) && !groups.contains_key(&***id))
        {
            findings.faults.add(
                &record.place,
                format!("`derived_from` names {}, which is no record or group here.", quoted(origin)),
            );
        }
    }
    findings.lines.push(format!("{}.", count(records.len(), "record")));
    if !needs_ids {
        findings.lines.push("There is no `id` column, so record ids were not checked.".into());
    }
    if !has(|record| &record.outcome) && !is_answers {
        findings
            .lines
            .push("There is no `outcome` column, so outcomes were not checked; `rsilab init` checks a pool's.".into());
    }
    if has_split {
        shared_names(records, findings);
        derivations(records, &ids, &groups, findings);
        copied_groups(records, &groups, findings);
    } else {
        findings.lines.push("The records name no `split`, so their separation was not checked.".into());
    }
}

/// Families, groups, questions and lone records that turn up on both sides.
fn shared_names(records: &[Record], findings: &mut Findings) {
    let mut sizes: HashMap<&str, usize> = HashMap::new();
    for record in records {
        *sizes.entry(&record.group).or_default() += 1;
    }
    let mut firsts = HashMap::new();
    let mut reported = HashSet::new();
    for record in records.iter().filter(|record| record.side().is_some()) {
        // Within groups, one equal cell is chance: `copied_groups` weighs those.
        let alone = record.question.is_empty() && (record.group.is_empty() || sizes[&*record.group] == 1);
        let inputs = if alone { record.inputs.trim_matches('\u{1f}') } else { "" };
        let outcome = record.number().map_or(record.outcome.clone(), |number| number.to_string());
        let keys = [
            ("family", &*record.family),
            ("group", &record.group),
            ("question", &record.question),
            ("content", inputs),
        ];
        let crossing = keys.into_iter().filter(|(_, name)| !name.is_empty()).filter_map(|(what, name)| {
            let key = (what, name, if what == "content" { outcome.clone() } else { String::new() });
            let first: &Record = firsts.entry(key.clone()).or_insert(record);
            (first.side() != record.side()).then_some((key, first))
        });
        if let Some((key, first)) = crossing.collect::<Vec<_>>().into_iter().next() {
            let what = if ["family", "group"].contains(&key.0) {
                format!("{} {}", key.0, quoted(key.1))
            } else {
                key.0.into()
            };
            let message = format!("this record's {what} is also on the other side of the split, at {}", first.place);
            if reported.insert(key) {
                findings.fault(FindingCode::GroupLeakage, &record.place, message + ". Put both on one side.");
            }
        }
    }
}

/// A chain of derivations that crosses the split has a link that does.
fn derivations(
    records: &[Record],
    ids: &HashMap<&str, &Record>,
    groups: &HashMap<&str, &Record>,
    findings: &mut Findings,
) {
    for record in records {
        for name in &record.derived_from {
            let origin = ids.get(&**name).or(groups.get(&**name));
            if origin.and_then(|origin| origin.side()).zip(record.side()).is_some_and(|(a, b)| a != b) {
                let message = format!("this derives from {}, across the split. Put both on one side.", quoted(name));
                findings.fault(FindingCode::GroupLeakage, &record.place, message);
            }
        }
    }
}

fn copied_groups(records: &[Record], groups: &HashMap<&str, &Record>, findings: &mut Findings) {
    let mut candidates = IndexSet::new();
    let mut cells: BTreeMap<&str, BTreeMap<u32, Vec<f64>>> = BTreeMap::new();
    for record in records.iter().filter(|record| !record.group.is_empty()) {
        let own = cells.entry(&record.group).or_default();
        // Without inputs, only their order tells a group's records apart.
        let inputs = if record.inputs.is_empty() { own.len().to_string() } else { record.inputs.clone() };
        own.entry(candidates.insert_full(inputs).0 as u32).or_default().extend(record.number());
    }
    let candidates: Vec<Features> =
        candidates.into_iter().map(|inputs| [("inputs".into(), inputs.into())].into()).collect();
    let [development, held_out] = [Side::Development, Side::Final].map(|side| {
        let group = |(id, cells): (&&str, &BTreeMap<u32, Vec<f64>>)| PoolGroup {
            case: Case { id: id.to_string(), family: id.to_string(), features: Features::new() },
            cells: cells.iter().map(|(&candidate, outcomes)| Cell(candidate, outcomes.clone())).collect(),
        };
        let groups = cells.iter().filter(|(id, _)| groups[**id].side() == Some(side)).map(group).collect();
        Dataset::new(Pool { candidates: candidates.clone(), groups })
    });
    for leak in leakage::leaks(&development, &held_out, &[]) {
        findings.leak(&groups[&*leak.held_out].place, &leak);
    }
}
