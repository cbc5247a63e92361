//! Says how a scenario differs from the one that a study locked.

use std::collections::BTreeSet;

use rsilab_record::{ContentId, Dataset, Files};
use rsilab_scenario::Package;
use rsilab_store::Evidence;
use serde_json::Value;
use similar::TextDiff;

use crate::Error;

const MAX_DIFFERENCES: usize = 12;
const MAX_DIFF_LINES: usize = 30;

pub fn refusal(evidence: &dyn Evidence, package: &Package) -> Result<Error, Error> {
    let (_, locked) = evidence.plan()?;
    let mut found = Vec::new();
    differences("", &serde_json::to_value(&locked)?, &serde_json::to_value(&package.plan)?, &mut found);
    let files = |id: ContentId| -> Option<Files> {
        serde_json::from_slice(&package.artifacts.iter().find(|artifact| artifact.id == id)?.bytes).ok()
    };
    let mut lines = Vec::new();
    for (place, old, new) in found.iter().take(MAX_DIFFERENCES) {
        let id = |value: &Value| value.as_str()?.parse::<ContentId>().ok();
        match id(old).zip(id(new)).map(|(old, new)| (evidence.load::<Files>(old).ok(), files(new))) {
            // By default the optimiser is the improver, whose diff is already shown.
            Some(_) if place == "tuning.optimizer" && locked.tuning.optimizer == locked.start.improver => {}
            Some((Some(old), Some(new))) => lines.extend(file_differences(&old, &new)),
            // Never the values: they may be final outcomes.
            Some(_) => lines.push(format!(
                "{place}: {} differs",
                changed_evaluator(evidence, package, old).unwrap_or("a record".to_owned())
            )),
            None => lines.push(format!("{place}: was {old}, is now {new}")),
        }
    }
    Ok(Error::Refused(format!(
        "{} was locked with a different scenario, so it cannot be resumed with this one:\n  {}\nUndo the change, or give --out a new folder.",
        evidence.path().display(),
        lines.join("\n  ")
    )))
}

/// The first file of a command judge that is no longer as it was locked.
fn changed_evaluator(evidence: &dyn Evidence, package: &Package, dataset: &Value) -> Option<String> {
    let Dataset::Command(locked) = evidence.load(dataset.as_str()?.parse().ok()?).ok()? else { return None };
    let sides = [&package.development, &package.held_out];
    let now = sides.into_iter().flat_map(|side| if let Dataset::Command(tasks) = side { &tasks[..] } else { &[] });
    let pairs = now.filter_map(|task| Some((task, locked.iter().find(|old| old.case.id == task.case.id)?)));
    pairs.into_iter().find_map(|(task, old)| {
        let path =
            old.files.keys().chain(task.files.keys()).find(|path| old.files.get(*path) != task.files.get(*path))?;
        Some(format!("{path}, of the evaluator of {},", task.case.id))
    })
}

fn differences(place: &str, old: &Value, new: &Value, found: &mut Vec<(String, Value, Value)>) {
    match (old, new) {
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
                differences(format!("{place}.{key}").trim_start_matches('.'), &old[key], &new[key], found);
            }
        }
        _ if old != new => found.push((place.to_owned(), old.clone(), new.clone())),
        _ => {}
    }
}

fn file_differences(old: &Files, new: &Files) -> Vec<String> {
    let mut lines = Vec::new();
    for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [before, after] = [old, new].map(|files| files.get(path).map_or("", String::as_str));
        let diff = TextDiff::from_lines(before, after).unified_diff().context_radius(0).header(path, path).to_string();
        lines.extend(diff.lines().take(MAX_DIFF_LINES).map(str::to_owned));
    }
    lines
}
