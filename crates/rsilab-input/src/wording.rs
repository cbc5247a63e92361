//! Small pieces of messages.

use unicode_normalization::UnicodeNormalization;

/// A user's text on one line of bounded length, with nothing in it that a terminal would obey.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown = String::from('"');
    for letter in text.chars().take(LONGEST) {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown + if text.chars().nth(LONGEST).is_some() { "…\"" } else { "\"" }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {}", plural(noun, number as u64))
}

/// The noun as it stands after this number.
pub fn plural(noun: &str, number: u64) -> String {
    match noun.strip_suffix('y') {
        _ if number == 1 => noun.to_owned(),
        Some(stem) if !stem.ends_with('e') => format!("{stem}ies"),
        _ => format!("{noun}s"),
    }
}

/// At most `max` of the names, quoted.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>, max: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(max).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// What is left of a name without its letter case, letter width and spacing.
pub fn folded(name: &str) -> String {
    name.nfkc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The choice that `wrong` most likely misspells.
pub fn nearest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong: String = folded(wrong).chars().take(100).collect();
    // Jaro's measure misses two letters swapped in a short word.
    let likeness = |choice: String| {
        let is_one_slip = wrong.len() > 2 && strsim::osa_distance(&wrong, &choice) == 1;
        strsim::jaro_winkler(&wrong, &choice).max(if is_one_slip { 0.8 } else { 0.0 })
    };
    let scored = choices.into_iter().take(2000).map(|choice| (likeness(folded(choice)), choice));
    scored.filter(|(score, _)| *score >= 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// A sentence to append to a message, or nothing.
pub fn suggestion<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, choices).map(|choice| format!(" Did you mean {}?", quoted(choice))).unwrap_or_default()
}

/// Whether the text only stands where a value should: `<like this>`, `TODO` or `TBD`.
pub fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    let inner = text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    let first_word = text.split(|letter: char| letter.is_whitespace() || ":.,".contains(letter)).next().unwrap_or("");
    inner.is_some_and(|inner| !inner.contains(['<', '>']) && !inner.contains("://") && !inner.contains('@'))
        || ["TODO", "TBD", "FIXME"].iter().any(|mark| first_word == *mark || text.eq_ignore_ascii_case(mark))
        || ["...", "…", "???"].contains(&text)
}

pub fn is_unknown(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("unknown")
}
