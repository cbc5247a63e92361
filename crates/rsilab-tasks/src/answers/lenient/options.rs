//! Multiple choice: which options a reply picks.

use super::markup::plain;
use super::statement::{CLOSING_SENTENCES, Reply, bold_parts, sentences};
use super::{Asked, Pattern, is_same_answer, pattern, words};

pub const MAX_OPTIONS: usize = 26;
/// Where a question's options are not known, later letters are more likely to be words or variables.
const USUAL_OPTIONS: usize = 10;
const CLOSING_WORDS: usize = 6;

static KEY: Pattern = pattern!(r"^(?:[(\[]?[A-Za-z][)\].]?(?:\s*(?:,|;|&|\band\b|、)?\s*[(\[]?[A-Z][)\].]?)*)$");
static LISTED: Pattern = pattern!(r"(?m)^\s*\(?([A-Z])[).:]\s*(.+)$");
static OPENING: Pattern = pattern!(
    r#"^["' ]*(?:(?i:option|choice|letter) +)?(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:[).:,;!"'。]| -|\n|$)"#,
    r"|([B-HJ-Z]) |([AI]) (?:[(\dA-Z]|or\b|and\b|is\b|because\b|since\b))",
);
static SECOND_LETTER: Pattern = pattern!(
    r"^[^.\n]{0,80}?\b(?i:or|maybe|perhaps|possibly)\b[^.\n]{0,24}?(?:\b[B-HJ-Z]\b|\([A-Za-z]\)|\b[A-Za-z]\W*$)",
    r"|^\W*(?i:or|maybe|perhaps|possibly|and|(?:but )?it (?:could|might|may))\b[^.\n]{0,24}?\b[A-Z]\b",
    r"|^[\s,/&]*\(?[A-Za-z]\)?(?:[,/.]|$)",
);
static REJECTION: Pattern = pattern!(r"^(?:is|seems) (?:not|wrong|incorrect|false)\b");
static APPROVAL: Pattern = pattern!(r"\b(?:correct|right|best|answer)\b|^,? (?:because|since|as) ");
static NO_LETTER: Pattern = pattern!(r"\bN/A\b|\b[A-Z](?:\+\+|#)");
static MENTION: Pattern = pattern!(
    r"(?<denial>(?i:\bnot|n't|\bthan|\bnor) +)?(?:\((?<a>[A-Z])\)|(?i:option|choice) +(?<b>[A-Z])\b",
    r"|(?-u:\b)(?<c>[B-HJ-Z])(?-u:\b)|(?-u:\b)(?<d>[AI])",
    r"(?:[).,:;。]|$|(?<refusal> is (?:not|wrong|incorrect)\b)| (?:or|and|is|not)\b))",
    r"(?<rejection> *(?:is not|(?:is )?(?:wrong|incorrect))\b)?",
);

pub fn label(position: usize) -> char {
    char::from(b'A' + position as u8)
}

fn position(letter: char) -> usize {
    usize::from(letter.to_ascii_uppercase() as u8 - b'A')
}

/// The positions that a key such as `B`, `(c)`, `AC` or `A, C` names, in order.
pub fn labels_in_key(key: &str) -> Option<Vec<usize>> {
    let letters = KEY.is_match(key).then(|| key.replace("and", ""))?;
    let mut positions: Vec<usize> = letters.chars().filter(char::is_ascii_alphabetic).map(position).collect();
    positions.sort_unstable();
    positions.dedup();
    Some(positions)
}

/// `None` unless the answer is the label of an option, be that a choice of the item or a line of its question.
pub fn expected(answer: &str, asked: Asked<'_>) -> Option<Vec<usize>> {
    let answer = plain(answer);
    let positions = labels_in_key(&answer)?;
    let is_one_label = answer.chars().filter(char::is_ascii_alphabetic).count() == 1
        && (answer.starts_with('(') || answer.starts_with(char::is_uppercase) && positions[0] < USUAL_OPTIONS);
    (is_one_label || !asked.choices.is_empty()).then_some(positions)
}

pub fn read(reply: &Reply, asked: Asked<'_>) -> Option<(String, Vec<usize>)> {
    let listed = LISTED.captures_iter(asked.question).map(|line| line.extract::<2>().1);
    let in_order =
        listed.enumerate().take_while(|(at, [letter, _])| *at < MAX_OPTIONS && letter.starts_with(label(*at)));
    let listed: Vec<&str> = in_order.map(|(_, [_, text])| text).collect();
    let options = Options(if asked.choices.is_empty() { &listed } else { asked.choices });

    let stated = reply.statements.iter().find_map(|statement| {
        // "The answer is none of these" is final, and no reason to look further back.
        let within = || options.mentioned(sentences(&statement.text).next()?);
        options.stated(&statement.text).or_else(|| statement.is_brief().then(|| within().flatten()))
    });
    let picked = stated.or_else(|| options.unstated(&reply.text))??;
    Some((Vec::from_iter(picked.iter().map(|&at| label(at).to_string())).join(", "), picked))
}

/// `None` if a text says nothing of the options, and `Some(None)` if it wavers between them.
type Pick = Option<Option<Vec<usize>>>;

struct Options<'a>(&'a [&'a str]);

impl Options<'_> {
    fn has(&self, position: usize) -> bool {
        position < if self.0.is_empty() { MAX_OPTIONS } else { self.0.len() }
    }

    /// The one option whose own text this is.
    fn with_text(&self, text: &str) -> Option<usize> {
        let having = |test: &dyn Fn(&str) -> bool| Vec::from_iter((0..self.0.len()).filter(|&at| test(self.0[at])));
        // Options may differ in nothing but letter case or a sign.
        let exact = having(&|option| option == text.trim());
        let found = if exact.is_empty() { having(&|option| is_same_answer(option, text)) } else { exact };
        (found.len() == 1).then(|| found[0])
    }

    /// Of a text that opens with its answer.
    fn stated(&self, text: &str) -> Pick {
        let bare = plain(text);
        let labels = labels_in_key(&bare).filter(|labels| labels.iter().all(|&at| self.has(at)));
        let by_text = self.with_text(text).map(|at| vec![at]);
        // `B` is a label before it is a blood group, and `AB` the other way round.
        let whole = if labels.as_ref().is_some_and(|it| it.len() == 1) { labels } else { by_text.or(labels) };
        if whole.is_some() {
            return Some(whole);
        }
        let Some(opening) = OPENING.captures(&bare) else {
            return self.with_text(sentences(text).next()?).map(|at| Some(vec![at]));
        };
        let letter = opening.iter().skip(1).flatten().next()?;
        let picked = Some(position(letter.as_str().chars().next()?)).filter(|&at| self.has(at))?;
        let rest = bare[letter.end()..].trim_start_matches([')', ']', '.', ':', ' ']);
        if REJECTION.is_match(rest) {
            return None;
        }
        let named = sentences(rest.strip_prefix("- ").unwrap_or(rest)).next().and_then(|first| self.with_text(first));
        let lists_others = LISTED.captures_iter(rest).filter(|line| !line[0].contains("correct")).count() > 0
            && rest.lines().skip(1).all(|line| line.trim().is_empty() || LISTED.is_match(line));
        let wavers = named.map_or_else(|| SECOND_LETTER.is_match(rest), |named| named != picked);
        Some((!wavers && !lists_others).then(|| vec![picked]))
    }

    /// From the reply's opening, from its one bold option, or from the last sentence that names one.
    fn unstated(&self, reply: &str) -> Pick {
        let goes_through_options = LISTED.find_iter(reply).count() > 1;
        let opening = self.stated(reply).filter(|pick| pick.is_none() || !goes_through_options);
        let last_line = reply.lines().last().filter(|line| labels_in_key(&plain(line)).is_some());
        let bold = || match bold_parts(reply)[..] {
            [only] if !reply.contains(" or ") => self.stated(only),
            _ => None,
        };
        let by_words = || {
            let (answer, _) = words::read(&Reply::new(reply))?;
            self.with_text(&answer).map(|at| Some(vec![at]))
        };
        let mentioned = || sentences(reply).rev().take(CLOSING_SENTENCES).find_map(|sentence| self.mentioned(sentence));
        opening.or_else(|| self.stated(last_line?)).or_else(bold).or_else(mentioned).or_else(by_words)
    }

    fn mentioned(&self, sentence: &str) -> Pick {
        let text = NO_LETTER.replace_all(&plain(sentence), "none").into_owned();
        let mentions: Vec<_> = MENTION.captures_iter(&text).collect();
        let letter = |found: &regex::Captures| {
            ["a", "b", "c", "d"].into_iter().find_map(|group| found.name(group))?.as_str().chars().next().map(position)
        };
        let known = || mentions.iter().filter(|found| letter(found).is_some_and(|at| self.has(at)));
        known().next()?;
        let denials = ["denial", "refusal", "rejection"];
        let affirmed = Vec::from_iter(known().filter(|found| denials.iter().all(|it| found.name(it).is_none())));
        // An option that a long remark follows is being discussed, and not chosen.
        let is_concluded = |found: &&regex::Captures| {
            let rest = &text[found.get_match().end()..];
            rest.split_whitespace().count() <= CLOSING_WORDS || APPROVAL.is_match(rest)
        };
        if !affirmed.is_empty() && !affirmed.iter().any(is_concluded) {
            return Some(None);
        }
        let mut picked: Vec<usize> = affirmed.into_iter().filter_map(letter).collect();
        picked.dedup();
        Some((picked.len() == 1).then_some(picked))
    }
}
