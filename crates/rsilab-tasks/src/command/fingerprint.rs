//! What makes two cases of the command judge one problem.
//!
//! Invariant: names of cases and files, modes, line ends and blank lines play no part.

use std::collections::BTreeMap;

use rsilab_record::{ContentId, File};
use serde_json::json;

use super::{CommandCase, Driver};

pub fn problem(task: &CommandCase) -> String {
    let ids: BTreeMap<&str, String> = task.files.iter().map(|(path, file)| (&**path, id(file))).collect();
    let by_content = |word: &str| ids.get(word.trim_start_matches("./")).cloned().unwrap_or(word.into());
    let mut features = task.case.features.clone();
    let driver = match &task.driver {
        Driver::Command(command) => json!(command.split_whitespace().map(by_content).collect::<Vec<_>>()),
        Driver::Terminal(terminal) => {
            features.remove("family");
            json!(terminal.variables)
        }
        Driver::Openevolve(evaluator) | Driver::Shinka(evaluator) => {
            // These never reach such an evaluator, so a reworded task is still the same problem.
            features.retain(|name, _| !["description", "program"].contains(&name.as_str()));
            json!([by_content(&evaluator.script), evaluator.arguments])
        }
    };
    let mut contents: Vec<&String> = ids.values().collect();
    contents.sort();
    let mut whole = json!(["command", contents, driver, features]);
    whole.sort_all_objects();
    whole.to_string()
}

fn id(file: &File) -> String {
    let id = match file.text() {
        Some(text) => {
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end).filter(|line| !line.is_empty());
            ContentId::of(lines.collect::<Vec<_>>().join("\n").as_bytes())
        }
        None => file.id(),
    };
    id.to_string()
}
