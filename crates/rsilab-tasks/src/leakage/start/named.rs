//! Outcomes and answers that are too plain to tell alone, such as `87` or `B`, but stand next to their case's name.
//!
//! Chance is measured, not assumed: it is how well other cases' outcomes fit the same stretch of text.

use std::collections::{BTreeMap, HashMap};

use super::tokens::{Tokens, key, number_key};
use super::{Tally, Truth, TruthKind};

/// Long names are known by their last words, and long answers by their first.
const NAME_WORDS: usize = 12;
const ANSWER_WORDS: usize = 4;
/// How far from a name its outcomes may stand: this many words, and four more for each outcome.
const REACH: usize = 64;
const DECOYS: usize = 30;
const MIN_SHARE: f64 = 0.8;

type Counts = HashMap<u64, usize>;

struct NamedCase<'a> {
    id: &'a str,
    truths: Vec<u64>,
}

pub struct Cases<'a> {
    /// The development cases, and after them the final ones.
    all: Vec<NamedCase<'a>>,
    first_final: usize,
    /// `None` if several cases go by the name.
    names: HashMap<Vec<u64>, Option<usize>>,
    words_per_truth: usize,
}

impl<'a> Cases<'a> {
    pub fn new(development: &[Truth<'a>], held_out: &[Truth<'a>], kind: TruthKind) -> Self {
        let words_per_truth = if kind == TruthKind::Answers { ANSWER_WORDS } else { 1 };
        let mut cases =
            Self { all: Vec::new(), first_final: development.len(), names: HashMap::new(), words_per_truth };
        for truth in development.iter().chain(held_out) {
            cases.add(truth);
        }
        cases
    }

    fn add(&mut self, truth: &Truth<'a>) {
        let index = self.all.len();
        let names = [truth.case, truth.question].map(|name| Tokens::of(name).keys);
        for name in names.into_iter().filter(|name| !name.is_empty()) {
            let owner = self.names.entry(name[name.len().saturating_sub(NAME_WORDS)..].into()).or_insert(Some(index));
            *owner = owner.filter(|owner| *owner == index);
        }
        let truths = match truth.text {
            Some(answer) => Tokens::of(answer).keys.chunks(ANSWER_WORDS).take(1).map(key).collect(),
            None => truth.numbers.iter().map(|&number| key(&[number_key(number)][..])).collect(),
        };
        self.all.push(NamedCase { id: truth.case, truths });
    }

    /// A final case whose outcomes or answer the text holds.
    pub fn find(&self, words: &[u64]) -> Option<&'a str> {
        let mentions = self.mentions(words);
        let beside = |is_after: bool| {
            let mut stretches: BTreeMap<usize, Counts> = BTreeMap::new();
            for (at, &(case, start, end)) in
                mentions.iter().enumerate().filter(|(_, mention)| mention.0 >= self.first_final)
            {
                let reach = REACH + 4 * self.all[case].truths.len();
                let stretch = if is_after {
                    end..mentions.get(at + 1).map_or(words.len(), |next| next.1).min(end + reach)
                } else {
                    mentions[..at].last().map_or(0, |last| last.2).max(start.saturating_sub(reach))..start
                };
                self.count(&words[stretch], stretches.entry(case).or_default());
            }
            self.fitting(&stretches)
        };
        beside(true).or_else(|| beside(false)).or_else(|| self.listed(words))
    }

    /// Each as its case and its range of words.
    fn mentions(&self, words: &[u64]) -> Vec<(usize, usize, usize)> {
        let lengths: std::collections::BTreeSet<usize> = self.names.keys().map(Vec::len).collect();
        let mut mentions = Vec::new();
        let mut start = 0;
        while start < words.len() {
            let named =
                |length: &usize| Some(((*self.names.get(words.get(start..start + length)?)?)?, start, start + length));
            let mention = lengths.iter().rev().find_map(named);
            mentions.extend(mention);
            start = mention.map_or(start + 1, |mention| mention.2);
        }
        mentions
    }

    fn count(&self, words: &[u64], counts: &mut Counts) {
        for run in (1..=self.words_per_truth).flat_map(|length| words.windows(length)) {
            *counts.entry(key(run)).or_default() += 1;
        }
    }

    fn fitting(&self, stretches: &BTreeMap<usize, Counts>) -> Option<&'a str> {
        let is_copy = |own: Tally, decoys: Tally| own.rate() >= MIN_SHARE && own.is_beyond(decoys.chance());
        let mut all_own = Tally::default();
        let mut all_decoys = Tally::default();
        let mut first = None;
        for (&index, counts) in stretches.iter().filter(|(_, counts)| !counts.is_empty()) {
            let case = &self.all[index];
            let mut decoys = Tally::default();
            for offset in (1..self.all.len()).step_by(self.all.len().div_ceil(DECOYS)) {
                decoys.add(tally(&self.all[(index + offset) % self.all.len()].truths, counts));
            }
            let own = tally(&case.truths, counts);
            if is_copy(own, decoys) {
                return Some(case.id);
            }
            first = first.or((own.rate() >= MIN_SHARE).then_some(case.id));
            all_own.add(own);
            all_decoys.add(decoys);
        }
        first.filter(|_| is_copy(all_own, all_decoys))
    }

    /// The final answers without names. A list of every possible answer holds the development ones as well.
    fn listed(&self, words: &[u64]) -> Option<&'a str> {
        if self.words_per_truth == 1 {
            return None;
        }
        let mut counts = Counts::new();
        self.count(words, &mut counts);
        let (development, held_out) = self.all.split_at(self.first_final);
        let answers = |cases: &[NamedCase<'a>]| -> BTreeMap<u64, &'a str> {
            cases.iter().rev().filter_map(|case| Some((*case.truths.first()?, case.id))).collect()
        };
        let seen = answers(development);
        let mut unseen = answers(held_out);
        unseen.retain(|answer, _| !seen.contains_key(answer));
        let [own, decoys] = [&unseen, &seen].map(|side| tally(&side.keys().copied().collect::<Vec<_>>(), &counts));
        let found = unseen.iter().filter(|(answer, _)| counts.contains_key(answer)).map(|(_, case)| *case).min();
        found.filter(|_| own.rate() >= MIN_SHARE && own.is_beyond(decoys.chance()))
    }
}

/// A value that a case has three times must be there three times.
fn tally(truths: &[u64], counts: &Counts) -> Tally {
    let mut used = Counts::new();
    let mut tally = Tally::default();
    for truth in truths {
        let times = used.entry(*truth).or_default();
        *times += 1;
        tally.note(counts.get(truth).is_some_and(|count| count >= times));
    }
    tally
}
