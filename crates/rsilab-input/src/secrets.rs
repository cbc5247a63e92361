//! Keeps API keys out of scenarios and their files, all of which enter the evidence.
//!
//! Invariant: no message quotes a key, or a value that might be one.

use std::path::Path;

use crate::Error;
use crate::document::Node;

const HINT: &str = "Remove it, put it in an environment variable, and name that variable in a model's `key_variable`.";

/// The line of the first word that is shaped like the keys of the usual services.
pub fn line_of_key(text: &str) -> Option<usize> {
    const PREFIXES: [&str; 8] = ["sk-", "sk_", "csk-", "gsk_", "hf_", "xai-", "nvapi-", "AIza"];
    const CHECKSUMS: [&str; 3] = ["sha256", "sha384", "sha512"];
    let is_random = |part: &str| {
        let has = |kind: fn(&u8) -> bool| part.as_bytes().iter().any(kind);
        part.len() >= 16 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    };
    let is_key =
        |word: &str| PREFIXES.iter().any(|prefix| word.starts_with(prefix)) && word.split(['-', '_']).any(is_random);
    let holds_key = |line: &str| {
        let words = || line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter));
        // A checksum in base64, as in a wheel's RECORD, can start with any prefix by chance.
        let words_before = [""].into_iter().chain(words());
        words().zip(words_before).any(|(word, before)| is_key(word) && !CHECKSUMS.contains(&before))
    };
    text.lines().position(holds_key).map(|index| index + 1)
}

pub fn refuse_key(path: &Path, text: &str) -> Result<(), Error> {
    line_of_key(text).map_or(Ok(()), |line| {
        let cause = format!("this line holds what looks like an API key, and would enter the evidence. {HINT}");
        Err(Error::new(format!("{}:{line}", path.display()), cause))
    })
}

/// Whether a setting of this name holds a key, whatever its value looks like.
pub fn names_a_key(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    ["apikey", "authorization", "accesstoken", "apitoken", "authtoken"].iter().any(|ending| name.ends_with(ending))
}

pub fn refuse_named_keys(root: &Node, faults: &mut Error) {
    root.walk(&mut |node| {
        for entry in node.entries().iter().filter(|entry| names_a_key(&entry.key) && !entry.value.is_blank()) {
            faults.add(&entry.place, format!("a scenario enters the evidence, so it cannot hold a key. {HINT}"));
        }
    });
}

/// Capitals only, so that a key pasted in the variable's place is not taken for its name.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_no_key() {
        let word = "hf_0aAbBcCdDeEfF1234567";
        assert_eq!(line_of_key(&format!("zones/Bangkok,sha256={word},185\ntoken={word}")), Some(2));
    }
}
