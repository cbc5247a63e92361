//! Final material among the files that a system starts from.
//!
//! Invariant: only what development material cannot explain counts, and only far beyond chance. This catches a copy
//! left there by accident, not one that someone encoded. No leak quotes what was found.

mod evaluator_text;
mod named;
mod numbers;
mod tokens;

use rsilab_record::{Dataset, Leak};

use self::tokens::Tokens;

/// The evidence, in nats, that a text must show. It allows for many texts, groups and readings.
const NEEDED: f64 = 24.0;

/// At most one leak for each text, whose path is its `development`. `texts` are paths with their text: the files of
/// the program, the improver and the optimiser, and the starting history as JSON.
pub fn leaks_in_start(texts: &[(&str, &str)], development: &Dataset, held_out: &Dataset) -> Vec<Leak> {
    if held_out.case(0).is_none() {
        return Vec::new();
    }
    let mut texts = texts.to_vec();
    texts.sort_unstable();
    texts.dedup();
    let leak = |path: &str, case: &str, cause: &str| Leak {
        development: path.into(),
        held_out: case.into(),
        cause: cause.into(),
    };
    let cause = match held_out {
        Dataset::Labs(_) => return Vec::new(),
        Dataset::Pool(_) => "a starting file holds final outcomes",
        Dataset::Answers(_) => "a starting file holds final answers",
        Dataset::Command(_) => {
            let found = evaluator_text::find(&texts, development, held_out).into_iter();
            return found
                .map(|(path, case)| leak(path, case, "a starting file holds a final evaluator's text"))
                .collect();
        }
    };
    let numbers = numbers::KnownNumbers::new(development, held_out);
    let named = named::Cases::new(development, held_out);
    let search = |(path, text): &(&str, &str)| {
        let tokens = Tokens::of(text);
        numbers.find(&tokens.numbers).or_else(|| named.find(&tokens.keys)).map(|case| leak(path, case, cause))
    };
    texts.iter().filter_map(search).collect()
}

/// How many of some things were found.
#[derive(Clone, Copy, Default)]
struct Tally {
    found: usize,
    tried: usize,
}

impl Tally {
    fn note(&mut self, is_found: bool) {
        self.add(Self { found: is_found.into(), tried: 1 });
    }

    fn add(&mut self, other: Self) {
        self.found += other.found;
        self.tried += other.tried;
    }

    fn rate(self) -> f64 {
        self.found as f64 / self.tried.max(1) as f64
    }

    /// The rate of decoys, raised by its own uncertainty, so that it is never 0.
    fn chance(self) -> f64 {
        let found = self.found as f64;
        let tried = self.tried.max(1) as f64;
        ((found + 1.0 + 2.0 * (found * (1.0 - self.rate())).sqrt()) / tried).min(1.0)
    }

    /// By the Chernoff bound on finding this many at that chance.
    fn is_beyond(self, chance: f64) -> bool {
        let part = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        let rate = self.rate();
        rate > chance && self.tried as f64 * (part(rate, chance) + part(1.0 - rate, 1.0 - chance)) >= NEEDED
    }
}
