//! Answer items, LABS lengths and evaluators that pose the same problem.

use std::collections::BTreeMap;

use rsilab_input::wording::folded;
use rsilab_record::{Case, Dataset};
use serde_json::Value;

use super::{Duplicate, evaluators};

/// Each case's id and the problem that it poses. A pool's groups pose none in words.
pub fn posed(dataset: &Dataset) -> Vec<(&str, String)> {
    let question = |case: &Case| normal_question(case.features.get("question").and_then(Value::as_str).unwrap_or(""));
    match dataset {
        Dataset::Pool(_) => Vec::new(),
        Dataset::Labs(lengths) => lengths.iter().map(|one| (&*one.case.id, format!("LABS {}", one.length))).collect(),
        Dataset::Answers(items) => items.iter().map(|item| (&*item.case.id, question(&item.case))).collect(),
        Dataset::Command(tasks) => tasks.iter().map(|task| (&*task.case.id, evaluators::problem(task))).collect(),
    }
}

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

pub fn repeated<'a>(datasets: &[&'a Dataset]) -> Vec<Duplicate<'a>> {
    // For each problem, its first case in each material: linking to those finds every repeat without listing pairs.
    let mut firsts: BTreeMap<&str, BTreeMap<usize, &'a str>> = BTreeMap::new();
    let posed: Vec<_> = datasets.iter().map(|dataset| posed(dataset)).collect();
    for (side, cases) in posed.iter().enumerate() {
        for (id, problem) in cases {
            firsts.entry(problem).or_default().entry(side).or_insert(id);
        }
    }
    let links =
        posed.iter().flatten().flat_map(|(id, problem)| firsts[&**problem].values().map(move |first| (*first, *id)));
    let cause = match datasets.first() {
        Some(Dataset::Command(_)) => "they have the same evaluator, and no feature or argument sets them apart",
        _ => "they pose the same question",
    };
    links.filter(|(a, b)| a != b).map(|(a, b)| (a, b, cause)).collect()
}
