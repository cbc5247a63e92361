//! A record's admission that final results guided tuning or selection.

use rsilab_input::document::Node;

use super::statements::{Statement, has, is_in};

const CHOICES: &str = "select* reselect* chose* choos* choice pick*";
const CHANGES: &str = "tun* retun* finetun* tweak* adjust* optimis* optimiz* train* retrain* revis* chang* edit* rewr*";
const GUIDES: &str = "guid* inform* steer* influenc* drove";
const LINKS: &str = "on using against by with after given via response according";
/// Between a choice and the final families, these say that the choice was made elsewhere and only measured there.
const MEASURED: &str = "scor* assess* evaluat* tested measur* report* ran run gain* improves improved beat* reach* \
    achiev* transfer* generali* result* before prior until froze* freez* dev development validation";
const SEEN: &str = "saw see seeing seen look* view* inspect* read reading opened peek*";
const BEST: &str = "best highest lowest";
const LATER: &str = "then afterward* later subsequently accordingly";
const MATERIAL: &str = "result* set sets split partition famil* group* data feedback outcome* audit* assessment* test";
const SCORES: &str = "score* accuracy performance mean task* problem* case* evaluation* metric*";
/// How many words may stand between a link and the final material, as in "after seeing the first final scores".
const REACH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Study,
    /// An improver has tests, held-out cases and final scores of its own, all on the development side.
    Attempt,
}

pub fn admission<'a>(statements: &[Statement<'a>], subject: Subject) -> Option<&'a Node> {
    let affirmed: Vec<&Statement> = statements.iter().filter(|statement| !statement.is_denied()).collect();
    let finals = |words: &[String]| -> Vec<usize> {
        (0..words.len()).filter(|&at| names_final_material(&words[at..], subject)).collect()
    };
    let is_sighting = |words: &[String]| (has(words, SEEN) || has(words, "what material")) && !finals(words).is_empty();
    let sightings: Vec<usize> = (0..affirmed.len()).filter(|&index| is_sighting(&affirmed[index].words)).collect();
    let admits = |index: &usize| {
        let words = &affirmed[*index].words;
        let is_change = (0..words.len()).any(|at| is_step(words, at));
        let is_reason = *index > 0 && gives_reason_for_choice(affirmed[*index - 1], words) && !finals(words).is_empty();
        is_reason
            || is_change && sightings.iter().any(|&sighting| follows(&affirmed, sighting, *index))
            || finals(words).into_iter().any(|at| is_basis_of_step(words, at) || leads_to_step(words, at))
    };
    (0..affirmed.len()).find(admits).map(|index| affirmed[index].node)
}

/// Whether the second statement tells what happened after the first. The keys of a mapping come in any order.
fn follows(statements: &[&Statement], first: usize, second: usize) -> bool {
    let (earlier, later) = (statements[first], statements[second]);
    let is_introduced = first + 1 == second && earlier.clause().first().is_some_and(|word| is_in(word, "after having"));
    let is_told_later = first < second && has(later.clause(), LATER);
    let is_keyed_later = first != second && (has(later.key(), LATER) || has(later.key(), "after"));
    earlier.is_beside(later) && (is_introduced || is_told_later || is_keyed_later)
}

/// "It was chosen because it had the best ...", which is two statements.
fn gives_reason_for_choice(choice: &Statement, reason: &[String]) -> bool {
    let ends_in_choice = choice.words.last().is_some_and(|word| is_in(word, CHOICES));
    ends_in_choice && has(reason, BEST) && has(reason, "it its they their")
}

/// Whether the words begin with a name for the final families or their results.
fn names_final_material(words: &[String], subject: Subject) -> bool {
    let Some((first, rest)) = words.split_first() else { return false };
    let is_followed_by = |list| rest.first().is_some_and(|next| is_in(next, list));
    if has(&rest[..rest.len().min(2)], "dev development validation training") {
        return false;
    }
    match first.as_str() {
        "final" | "protected" if is_followed_by(MATERIAL) => true,
        _ if subject == Subject::Attempt => false,
        "final" | "protected" | "test" | "audit" => {
            rest.is_empty() || is_followed_by(MATERIAL) || is_followed_by(SCORES)
        }
        "held" => is_followed_by("out"),
        other => is_in(other, "heldout holdout"),
    }
}

/// Whether this word is an act of choosing or changing. In "the selected improver" it only names a thing.
fn is_step(words: &[String], at: usize) -> bool {
    let word = &words[at];
    let is_adjective = word.ends_with("ed") || word == "chosen";
    let follows_article = has(&words[at.saturating_sub(1)..at], "the a its each our every");
    (is_in(word, CHOICES) || is_in(word, CHANGES)) && !(is_adjective && follows_article)
}

/// "Tuned on the final results", or "picked the seed with the best final score".
fn is_basis_of_step(words: &[String], material: usize) -> bool {
    let Some(link) = (material.saturating_sub(REACH + 1)..material).find(|&at| is_in(&words[at], LINKS)) else {
        return false;
    };
    let is_best = has(&words[..material], BEST) && !has(words, "dev development validation before");
    let is_elsewhere = |step: usize| {
        let reports_number = words[link - 1].parse::<f64>().is_ok();
        has(&words[step + 1..material], MEASURED) || reports_number
    };
    (0..words.len()).filter(|&at| is_step(words, at) || is_in(&words[at], GUIDES)).any(|step| {
        step < link && !is_elsewhere(step) || is_best && is_in(&words[step], CHOICES) && !has(words, "assess*")
    })
}

/// "The final results were used to choose it", "we saw the test scores and retuned", or "test set tuning".
fn leads_to_step(words: &[String], material: usize) -> bool {
    let rest = words[material..].split(|word| is_in(word, "after before once only")).next().unwrap_or_default();
    let is_used = |at: usize| has(&rest[..at], "used reused fed") || has(&words[..material], "used use using");
    let is_purpose = |at: usize| is_in(&rest[at - 1], "to for in during into") && is_used(at);
    let is_compound = rest.get(2).is_some_and(|word| word == "tuning");
    let guides = has(rest, "guided informed steered influenced drove");
    let was_seen = has(&words[material.saturating_sub(REACH)..material], SEEN) && !has(&words[..material], "before");
    let is_sequel = |at: usize| was_seen && (rest[at].ends_with("ed") || rest[at] == "chose");
    guides || is_compound || (1..rest.len()).any(|at| is_step(rest, at) && (is_purpose(at) || is_sequel(at)))
}
