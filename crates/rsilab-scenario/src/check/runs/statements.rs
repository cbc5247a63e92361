//! Reduces prose or structure to clauses that each affirm or deny one thing, so that both can be read by keyword.

use rsilab_input::document::{Content, Node};
use rsilab_input::wording::is_unknown;

const DENIALS: &str = "no not none never without neither nor nothing nobody zero false cannot forbidden prohibited \
    prevented disallowed avoided if would will";
const FINITE_VERBS: &str = "is are was were has have had did";
const SUBJECTS: &str = "we i it they the some all only did then";
/// No denial reaches past these.
const CONJUNCTIONS: &str = "but however although though while whereas except because since so";
/// A clause of only these words and denials answers the one before it, as in "transfer (not claimed)".
const ANSWERS: &str = "claimed tested yet only just here descriptive exploratory untested pending inconclusive";
const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";

pub struct Statement<'a> {
    pub node: &'a Node,
    /// The words of the keys above the value, and then those of the clause, in lower case.
    pub words: Vec<String>,
    key_words: usize,
    /// The nearest mapping around the value.
    mapping: Option<&'a Node>,
}

impl Statement<'_> {
    pub fn key(&self) -> &[String] {
        &self.words[..self.key_words]
    }

    pub fn clause(&self) -> &[String] {
        &self.words[self.key_words..]
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.mapping.map(std::ptr::from_ref) == other.mapping.map(std::ptr::from_ref)
    }

    pub fn is_denied(&self) -> bool {
        is_denied(self.key()) || is_denied(self.clause())
    }
}

/// Whether the word is in a list that spaces separate. There, a closing `*` stands for any ending.
pub fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.strip_suffix('*').map_or(word == listed, |stem| word.starts_with(stem)))
}

pub fn has(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_in(word, list))
}

/// Whether a word of the first list stands right before one of the second.
pub fn has_pair(words: &[String], first: &str, second: &str) -> bool {
    words.windows(2).any(|pair| is_in(&pair[0], first) && is_in(&pair[1], second))
}

pub fn whole_number(word: &str) -> Option<usize> {
    word.parse().ok().or_else(|| NUMBERS.split(' ').position(|name| name == word))
}

pub fn read(node: &Node) -> Vec<Statement<'_>> {
    read_under("", node)
}

/// The key's words open each statement.
pub fn read_under<'a>(key: &str, node: &'a Node) -> Vec<Statement<'a>> {
    let clauses = match &node.content {
        Content::Null => Vec::new(),
        Content::List(items) => return items.iter().flat_map(|item| read_under(key, item)).collect(),
        Content::Map(entries) => {
            let inner = entries.iter().flat_map(|entry| read_under(&format!("{key} {}", entry.key), &entry.value));
            return inner.map(|inner| Statement { mapping: inner.mapping.or(Some(node)), ..inner }).collect();
        }
        Content::Scalar(text) => match node.flag() {
            Some(true) => vec![Vec::new()],
            Some(false) => vec![words("not")],
            None if is_unknown(text) || text.trim().eq_ignore_ascii_case("n/a") => Vec::new(),
            None => clauses(text),
        },
    };
    let key = words(key);
    let statement = |clause: Vec<String>| Statement {
        node,
        words: [&key[..], &clause].concat(),
        key_words: key.len(),
        mapping: None,
    };
    clauses.into_iter().map(statement).collect()
}

/// A decimal number stays one word.
fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace("n't", " not").replace("n’t", " not");
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '.');
    words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn clauses(text: &str) -> Vec<Vec<String>> {
    let text = text.replace(". ", ";").replace(".\n", ";");
    let mut clauses: Vec<Vec<String>> = Vec::new();
    for sentence in text.split([';', '\n', '(', ')', '?', '!']) {
        let mut is_open = false;
        for part in sentence.split(',').map(words) {
            let pieces = part.split(|word| word == "and" || is_in(word, CONJUNCTIONS));
            let mut start: usize = 0;
            for piece in pieces {
                let joint = start.checked_sub(1).map_or(",", |before| &part[before]);
                start += piece.len() + 1;
                is_open &= !is_in(joint, CONJUNCTIONS);
                let is_answer = piece.iter().all(|word| is_in(word, ANSWERS) || is_in(word, DENIALS));
                match clauses.last_mut() {
                    _ if piece.is_empty() => continue,
                    Some(clause) if is_answer || is_open && continues(clause, joint, piece) => {
                        clause.extend_from_slice(piece)
                    }
                    _ => clauses.push(piece.to_vec()),
                }
                is_open = true;
            }
        }
    }
    clauses
}

/// Whether what follows a comma or an "and" goes on with a list, and so shares its verb and its denial.
fn continues(clause: &[String], joint: &str, piece: &[String]) -> bool {
    let opening = &piece[..1];
    if has(piece, "or nor") && is_denied(clause) {
        return true;
    }
    let is_counted_anew = is_denied(clause) && piece.len() > 2 && whole_number(&piece[0]).is_some();
    let has_own_verb = has(clause, FINITE_VERBS) && has(piece, FINITE_VERBS);
    let has_own_denial = joint == "," && is_denied(piece) && !has(piece, "are were");
    let follows_only = clause.last().is_some_and(|word| word == "only");
    !(has(opening, DENIALS)
        || has(opening, SUBJECTS)
        || is_counted_anew
        || has_own_verb
        || has_own_denial
        || follows_only)
}

fn is_denied(words: &[String]) -> bool {
    let is_zero = [words.first(), words.last()].into_iter().flatten().any(|word| word == "0");
    is_zero || has(&main_clause(words), DENIALS)
}

/// Without what only describes the subject: "attempts that did not compile were dropped" denies nothing.
pub fn main_clause(words: &[String]) -> Vec<String> {
    let opening = words.iter().skip(1).position(|word| is_in(word, "that which whose with without")).map(|at| at + 1);
    let verb = words.iter().rposition(|word| is_in(word, "is are was were been"));
    match opening.zip(verb) {
        Some((opening, verb))
            if opening + 1 < verb && !has(&words[..opening], "is are was were confirm* declar* state* certif*") =>
        {
            [&words[..opening], &words[verb..]].concat()
        }
        _ => words.to_vec(),
    }
}
