//! The text of a final evaluator's file within a starting file, whatever its layout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use rsilab_input::files;

use super::Commands;
use crate::leakage::start::Tally;
use crate::leakage::start::tokens::words;

/// Texts are compared in passages of this many bytes, each from the start of a word.
const PASSAGE: usize = 48;
/// A file with less to it than this could be in any code by chance.
const SHORTEST: usize = 16;
/// A seed may share helpers with its evaluator, so most of a file of code must be there. Of data, a part is enough.
const MIN_SHARE: f64 = 0.8;
const DATA_PASSAGES: usize = 50;

/// The path of each text that holds one, and the case's id.
pub fn find<'t, 'm>(
    texts: &[(&'t str, &str)],
    development: &Commands,
    held_out: &'m Commands,
) -> BTreeMap<&'t str, &'m str> {
    let plain_texts: Vec<String> = texts.iter().map(|(_, text)| plain(text)).collect();
    let mut holders: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (index, passage) in
        plain_texts.iter().enumerate().flat_map(|(index, text)| passages(text).map(move |one| (index, one)))
    {
        let own = holders.entry(passage).or_default();
        if own.last() != Some(&index) {
            own.push(index);
        }
    }
    let seen_files: HashSet<String> = text_files(development).map(|(_, _, text)| plain(text)).collect();
    let seen: HashSet<&[u8]> =
        seen_files.iter().flat_map(|text| passages(text)).filter(|one| holders.contains_key(one)).collect();

    let mut found = BTreeMap::new();
    for (case, path, text) in text_files(held_out) {
        let text = plain(text);
        if text.len() < SHORTEST || seen_files.contains(&text) {
            continue;
        }
        // For each starting text, how many passages it has, and those of them that no development evaluator has.
        let mut shared: BTreeMap<usize, (usize, HashSet<&[u8]>)> = BTreeMap::new();
        for passage in passages(&text) {
            for &index in holders.get(passage).into_iter().flatten() {
                let (count, unseen) = shared.entry(index).or_default();
                *count += 1;
                if !seen.contains(passage) {
                    unseen.insert(passage);
                }
            }
        }
        let tried = passages(&text).count();
        let is_copy = |(count, unseen): &(usize, HashSet<&[u8]>)| {
            !unseen.is_empty() && Tally { found: *count, tried }.rate() >= MIN_SHARE
                || !files::is_code(path) && unseen.len() >= DATA_PASSAGES
        };
        for (index, start) in plain_texts.iter().enumerate() {
            if shared.get(&index).is_some_and(is_copy) || start.contains(&text) {
                found.entry(texts[index].0).or_insert(case);
            }
        }
    }
    found
}

/// Each as its case's id, its path and its text.
fn text_files(commands: &Commands) -> impl Iterator<Item = (&str, &str, &str)> {
    commands.0.iter().flat_map(|task| {
        // An evaluator may keep the starting program, to time it beside the candidate.
        let seed = task.driver.evaluator().map(|evaluator| evaluator.seed_copy());
        let own = task
            .files
            .iter()
            .filter(move |(path, _)| !seed.as_ref().is_some_and(|seed| Path::new(path).starts_with(seed)));
        own.filter_map(|(path, file)| Some((task.case.id.as_str(), path.as_str(), file.text()?)))
    })
}

/// Its words, with one space on each side of each.
fn plain(text: &str) -> String {
    words(text).fold(String::from(" "), |plain, word| plain + word + " ")
}

fn passages(plain: &str) -> impl Iterator<Item = &[u8]> {
    plain.as_bytes().windows(PASSAGE).filter(|passage| passage[0] == b' ')
}
