//! Whether a run was assessed on the final families.

use super::Run;
use super::statements::{self, Statement, has, has_pair};

const PENDING: &str = "pending unassessed planned awaiting skipped absent missing";

pub fn is_assessed(run: &Run) -> bool {
    let Some(assessment) = run.root.get("independent_assessment") else { return false };
    let state = assessment.any_of(&["assessed", "performed", "done", "status", "standing"]).unwrap_or(assessment);
    let said = statements::read(state);
    let Some(first) = said.first() else { return false };
    if state.is_map() {
        return said.iter().any(|statement| statement.node.number().is_some() || !says_unassessed(statement));
    }
    !says_unassessed(first)
}

fn says_unassessed(statement: &Statement) -> bool {
    let words = statement.clause();
    let is_development =
        has(words, "development") && (words.len() == 1 || has(words, "only")) && !has(words, "final held");
    if is_development || has_pair(words, "self", "reported") {
        return true;
    }
    let has_result = has(words, "regress*") || words.iter().any(|word| word.parse::<f64>().is_ok());
    let denies_it = words.len() == 1 || has(words, "none assess* evaluat* yet done performed run available applicable");
    !has_result && (has(words, PENDING) || statement.is_denied() && denies_it)
}
