//! Attempts that a record says it leaves out, in words or by a count.

use rsilab_input::document::Node;

use super::statements::{Statement, has, has_pair, is_in, main_clause, whole_number};

const ATTEMPTS: &str = "attempt* iteration* failure* crashes proposal*";
const OMITTED: &str = "omit* omission* dropped excluded removed deleted discarded missing lost pruned truncated withheld \
    filtered unrecorded unlogged unlisted unreported";
const RECORDED: &str = "record recorded log logged list listed lists report reported include* show shown shows \
    preserve* keep kept retain* saved exported complete present file";
const CHOSEN: &str = "success* best top accepted installed improving winning selected last first";
/// A record that lacks one of these still holds the attempt.
const DETAILS: &str = "stdout stderr timing* timestamp* time times token* cost* output* score* result* transcript* \
    field* diff diffs hash* message* reasoning mean average archive population history prompt* feature*";
const PLANNED: &str = "budget* cap capped limit* max* most up planned allowed";
const WHOLE_STUDY: &str = "across all lineages runs arms study";

pub fn admission<'a>(statements: &[Statement<'a>]) -> Option<&'a Node> {
    statements.iter().find(|statement| admits(statement)).map(|statement| statement.node)
}

fn admits(statement: &Statement) -> bool {
    let main = main_clause(statement.clause());
    // What follows "to" is a purpose, as in "omitted to save time".
    let clause = main.split(|word| word == "to").next().unwrap_or_default();
    let words = [statement.key(), clause].concat();
    let names_attempts = has(&words, ATTEMPTS) || has_pair(&words, "failed crashed best", "run runs");
    if !names_attempts || has(&words, DETAILS) {
        return false;
    }
    let says_omitted = |words: &[String]| has(words, OMITTED) || has_pair(words, "left leave* leaving", "out");
    if says_omitted(clause) {
        return !statement.is_denied();
    }
    if says_omitted(statement.key()) && !has(clause, RECORDED) {
        return !statement.is_denied();
    }
    let is_selection = has(&words, "only just") && has(&words, CHOSEN) && !statement.is_denied();
    // "No failures were recorded" says that there were none, and so does `failures_recorded: false`.
    let is_flag = clause == ["not"];
    let is_unrecorded = has(clause, "not never") && (!is_flag || has(&words, "all every complete"));
    has(&words, RECORDED) && (is_selection || is_unrecorded)
}

/// The most attempts that the run says it made.
pub fn stated_count<'a>(statements: &[Statement<'a>]) -> Option<(usize, &'a Node)> {
    let counts = statements.iter().filter_map(|statement| Some((count_in(statement)?, statement.node)));
    counts.max_by_key(|(count, _)| *count)
}

fn count_in(statement: &Statement) -> Option<usize> {
    let words = &statement.words;
    if statement.is_denied() || has(words, PLANNED) || has(words, WHOLE_STUDY) || has(words, DETAILS) {
        return None;
    }
    if let [number] = statement.clause() {
        let key = statement.key();
        let is_count = has_pair(key, "n num of total", "attempts iterations")
            || has_pair(key, "attempt* iteration*", "count total made run executed");
        return whole_number(number).filter(|_| is_count);
    }
    let were_made = has(words, "made ran executed performed total") || has_pair(words, "were was", "run");
    let is_share = |at: usize| has(&words[at.saturating_sub(2)..at], "of") && has(words, RECORDED);
    let count = |(at, pair): (usize, &[String])| {
        whole_number(&pair[0]).filter(|_| is_in(&pair[1], "attempts iterations") && (were_made || is_share(at)))
    };
    words.windows(2).enumerate().filter_map(count).max()
}
