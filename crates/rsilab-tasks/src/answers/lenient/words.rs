//! Answers in words: a name, a phrase, or yes or no.

use regex::Captures;

use super::markup::plain;
use super::statement::{Reply, bold_parts, sentences};
use super::{Pattern, pattern};

/// A line with this many words explains, and is no short answer.
const PROSE_WORDS: usize = 5;
const MONTHS: &str = "january february march april may june july august september october november december";

static PIECE: Pattern = pattern!(r"-?\d+(?:[.,:]\d+)*|[\w\p{M}]+|\S");
static INITIAL: Pattern = pattern!(r"\b(\pL)\.");
static INITIALS: Pattern = pattern!(r"(?:\b\pL\. ?){2,}");
static DATE: Pattern = pattern!(
    r"\b(?:([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?|(\d\d?)(?:st|nd|rd|th)? (?:of )?([a-z]{3,9})\.?),? (\d{4})\b"
);
static JOINED: Pattern = pattern!(r"(\w)-(\w)");
static YES_OR_NO: Pattern = pattern!(r"(?i)^(yes|no|true|false)(?:[,.;:!]| -| —|\n|$)");
static OTHER_WAY: Pattern = pattern!(r"(?i)^\W*(?:(?:and|or|but|maybe|perhaps|possibly)\W+)*(?:yes|no|true|false)\W*$");
static REASON: Pattern = pattern!(r"(?i),? (?:because|since|as it|which)\b.*|(?:,| and) not \w.*| \([^()]*\)\.?$");
static DOUBT: Pattern = pattern!(r"(?i)\b(?:or|maybe|perhaps|possibly|either)\b");
static DENIAL: Pattern = pattern!(r"(?i)\b(?:not|never|neither)\b|n't");
static COPULA: Pattern = pattern!(r"(?i)^.*(?:\b(?:is|are|was|were)|it's|\pL:)\s+(\S.*)$");

/// What is left of an answer without its letter case, spacing, opening article and punctuation.
pub fn normal(text: &str) -> String {
    let text = plain(text).to_lowercase();
    let text = DATE.replace_all(&text, |found: &Captures| iso_date(found).unwrap_or_else(|| found[0].to_owned()));
    let text = INITIALS.replace_all(&text, |found: &Captures| found[0].replace(['.', ' '], "") + " ");
    let text = INITIAL.replace_all(&text, "$1");
    let text = JOINED.replace_all(&text, "$1 $2");
    let all: Vec<&str> = PIECE.find_iter(&text).map(|piece| piece.as_str()).collect();
    let is_mark = |piece: &&str| [".", ",", ";", "!", "?", "\"", "'", "。", "、"].contains(piece);
    let pieces: Vec<&str> = all.iter().copied().filter(|piece| !is_mark(piece)).collect();
    match pieces[..] {
        [] => all.concat(),
        ["true"] => "yes".to_owned(),
        ["false"] => "no".to_owned(),
        ["the" | "an", ref rest @ ..] if !rest.is_empty() => rest.join(" "),
        // Before a single letter it is an item of a list.
        ["a", ref rest @ ..] if rest.first().is_some_and(|next| next.len() > 1) => rest.join(" "),
        _ => pieces.join(" "),
    }
}

fn iso_date(found: &Captures) -> Option<String> {
    let [name, day] = [[1, 4], [2, 3]].map(|[a, b]| found.get(a).or(found.get(b)).map_or("", |part| part.as_str()));
    let month = MONTHS.split(' ').position(|month| month.starts_with(name))? + 1;
    Some(format!("{}-{month:02}-{day:0>2}", &found[5]))
}

/// The one answer that a reply gives, in normal form: with all of its context, and with ever less of it.
pub fn read(reply: &Reply) -> Option<(String, Vec<String>)> {
    let statement = reply.statements.first();
    let whole = statement.map_or(&*reply.text, |statement| &statement.text);
    let mut readings = vec![whole];
    let opening = plain(whole);
    if let Some(found) = YES_OR_NO.captures(&opening) {
        let is_doubted = OTHER_WAY.is_match(&opening[found[0].len()..]);
        return (!is_doubted).then(|| (found[1].to_owned(), vec![normal(whole), normal(&found[1])]));
    }
    let sentence = if statement.is_some() { sentences(whole).next()? } else { answering_sentence(whole)? };
    readings.push(sentence);
    if !DOUBT.is_match(sentence) {
        let claim = REASON.find(sentence).map_or(sentence, |reason| &sentence[..reason.start()]);
        readings.push(claim);
        match bold_parts(claim)[..] {
            _ if DENIAL.is_match(claim) => {}
            [bold] => readings.push(bold),
            _ => readings.extend(COPULA.captures(claim).map(|found| found.extract::<1>().1[0])),
        }
    }
    Some((readings.last()?.trim().to_owned(), readings.into_iter().map(normal).collect()))
}

/// A short first sentence that prose follows, or else the last. Short ones alone are a list, and stay together.
fn answering_sentence(text: &str) -> Option<&str> {
    let all: Vec<&str> = sentences(text).collect();
    let is_prose = |sentence: &&str| sentence.split_whitespace().count() >= PROSE_WORDS;
    match all[..] {
        _ if !all.iter().any(is_prose) => Some(text),
        [first, .., last] if !is_prose(&first) && is_prose(&last) && !COPULA.is_match(last) => Some(first),
        _ => all.last().copied(),
    }
}
