//! Says how a scenario differs from the one that a study locked.

use std::collections::BTreeSet;

use rsilab_record::{Code, ContentId, Plan, changed_files};
use rsilab_scenario::Package;
use rsilab_store::Evidence;
use rsilab_tasks::Dataset;
use serde_json::Value;
use similar::TextDiff;

use crate::error::Error;

const MAX_DIFFERENCES: usize = 12;
const MAX_DIFF_LINES: usize = 30;

pub fn refusal(evidence: &dyn Evidence, package: &Package) -> Result<Error, Error> {
    let (_, locked) = evidence.plan()?;
    let mut found = Vec::new();
    differences("", &comparable(&locked)?, &comparable(&package.plan)?, &mut found);
    let mut lines = Vec::new();
    let mut shown = BTreeSet::new();
    for (place, old, new) in found {
        let id = |value: &Value| value.as_str()?.parse::<ContentId>().ok();
        let Some((old_id, new_id)) = id(&old).zip(id(&new)) else {
            lines.push(vec![format!("{place}: was {old}, is now {new}")]);
            continue;
        };
        // Most arms start from the same code, whose change is shown once.
        if !shown.insert((old_id, new_id)) {
            continue;
        }
        if place.ends_with(".code") {
            lines.push(file_differences(&evidence.load_code(old_id, None)?, &package.code(new_id)));
        } else {
            // Never the values: they may be final outcomes.
            let change = dataset_change(evidence, package, old_id).unwrap_or("a record".to_owned());
            lines.push(vec![format!("{place}: {change} differs")]);
        }
    }
    lines.truncate(MAX_DIFFERENCES);
    Ok(Error::Refused(format!(
        "{} was locked with a different scenario, so it cannot be resumed with this one:\n  {}\nUndo the change, or give --out a new folder.",
        evidence.path().display(),
        lines.concat().join("\n  ")
    )))
}

/// The plan with `arms` as a list of names, and each arm under its name in `arm`.
fn comparable(plan: &Plan) -> Result<Value, Error> {
    let mut value = serde_json::to_value(plan)?;
    value["arms"] = plan.arms.iter().map(|arm| arm.name.as_str()).collect();
    for arm in &plan.arms {
        value["arm"][arm.name.as_str()] = serde_json::to_value(arm)?;
    }
    Ok(value)
}

fn dataset_change(evidence: &dyn Evidence, package: &Package, id: ContentId) -> Option<String> {
    let locked: Dataset = evidence.load(id).ok()?;
    [&package.development, &package.held_out].into_iter().find_map(|now| now.describe_change(&locked))
}

fn differences(place: &str, old: &Value, new: &Value, found: &mut Vec<(String, Value, Value)>) {
    match (old, new) {
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
                differences(format!("{place}.{key}").trim_start_matches('.'), &old[key], &new[key], found);
            }
        }
        // An arm that only one plan has is in the list of names already.
        _ if place.matches('.').count() == 1 && place.starts_with("arm.") => {}
        _ if old != new => found.push((place.to_owned(), old.clone(), new.clone())),
        _ => {}
    }
}

fn file_differences(old: &Code, new: &Code) -> Vec<String> {
    let mut lines = Vec::new();
    for path in changed_files(&old.files, &new.files).keys().take(MAX_DIFFERENCES) {
        let [before, after] = [old, new].map(|code| code.text(path).unwrap_or_default());
        if before == after {
            lines.push(format!("{path}: it was added or removed, or its bytes or its mode differ"));
        }
        let diff = TextDiff::from_lines(before, after).unified_diff().context_radius(0).header(path, path).to_string();
        lines.extend(diff.lines().take(MAX_DIFF_LINES).map(str::to_owned));
    }
    lines
}
