//! Finds the rows and columns that summarise others: totals, subtotals, means and margins.
//!
//! Invariant: one is left out unasked only if its label, or its lack of one, and its numbers both say so. Where only one
//! of them does, the user is asked.

mod arithmetic;
mod long;
mod paired;
mod wide;
mod word;

use rsilab_input::Error;
use rsilab_input::table::{Decimal, number};
use rsilab_input::wording::{count, quoted};

use self::arithmetic::{Figure, Fit, Statistic};
use self::word::Meaning;
pub use self::word::Word;
use super::labels::Labels;
use super::layout::Layout;
use super::outcomes::Markers;
use super::rulings::{Rulings, drop_or_keep};

/// Evidence from arithmetic, as [`Fit::best`] gives it: enough to raise a doubt, and enough to settle one.
const SOME_BITS: f64 = 10.0;
const ENOUGH_BITS: f64 = 16.0;
/// How many rows or columns at each end are tried, whatever their labels.
const AT_EACH_END: usize = 4;
const LISTED: usize = 5;

pub struct Search<'a> {
    pub labels: &'a Labels<'a>,
    pub markers: &'a Markers,
    pub rulings: &'a Rulings,
    pub decimal: Decimal,
}

/// What is known of a row or column before its numbers are read.
#[derive(Clone, Copy)]
enum Label {
    /// `stands_apart` if it is where no group or candidate of that name would be.
    Word {
        word: Word,
        stands_apart: bool,
    },
    Empty,
    /// One of this many ordinary names.
    Name {
        among: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Data,
    /// With the statistic that it equals, if any.
    Doubtful(Option<Statistic>),
    Summary(Statistic),
}

#[derive(Default)]
struct Findings {
    faults: Error,
    notes: Vec<String>,
}

impl Search<'_> {
    /// Takes summaries out of `rows`, and out of a wide table's columns.
    pub fn remove(&self, layout: &mut Layout, rows: &mut Vec<usize>, notes: &mut Vec<String>) -> Result<(), Error> {
        let mut findings = Findings::default();
        if layout.candidate.is_empty() {
            paired::remove(self, layout, &mut findings);
            wide::remove(self, layout, rows, &mut findings);
        } else {
            long::remove(self, layout, rows, &mut findings);
        }
        let unlisted = findings.notes.len().saturating_sub(LISTED);
        notes.extend(findings.notes.into_iter().take(LISTED));
        if unlisted > 0 {
            notes.push(format!("Left out {} of that kind.", count(unlisted, "more summary")));
        }
        findings.faults.or(())
    }

    /// A spreadsheet's formula passes over text, so a censored cell is no figure.
    fn figure(&self, row: usize, column: usize) -> Option<Figure> {
        let cell = self.labels.table.cell(row, column);
        let value = self.markers.read(cell, self.decimal).ok()?;
        Some(Figure { value, rounding: number::rounding(cell, self.decimal) })
    }
}

impl Label {
    fn new_fit(self) -> Fit {
        let meaning = if let Self::Word { word, .. } = self { Some(word.meaning) } else { None };
        Fit::new(meaning, matches!(self, Self::Name { .. }))
    }

    fn verdict(self, fit: &Fit) -> Verdict {
        let best = |is_exact, needed: f64| fit.best(is_exact).filter(|best| best.1 >= needed).map(|best| best.0);
        let (exactly, with) = (|needed| best(true, needed), |needed| best(false, needed));
        let (sure, doubtful) = match self {
            Self::Word { word, stands_apart } => {
                let is_clear = word.is_whole() && (stands_apart || word.meaning == Meaning::Total && fit.compared > 0);
                let sure = exactly(if is_clear { 0.0 } else { ENOUGH_BITS });
                (sure, is_clear || fit.is_plausible() || with(SOME_BITS).is_some())
            }
            Self::Empty => (exactly(ENOUGH_BITS), with(SOME_BITS).is_some()),
            // Among many outcomes, one is close to their mean by chance, but none to their sum.
            Self::Name { among } => {
                (None, with(SOME_BITS) == Some(Statistic::Sum) || with(ENOUGH_BITS + (among as f64).log2()).is_some())
            }
        };
        match sure {
            Some(statistic) => Verdict::Summary(statistic),
            None if doubtful => Verdict::Doubtful(with(SOME_BITS / 2.0)),
            None => Verdict::Data,
        }
    }

    /// The strongest verdict from several sets of parts, with the position of the set that gave it.
    fn strongest(self, fits: impl Iterator<Item = Fit>) -> (Verdict, usize) {
        let mut strongest = (Verdict::Data, 0);
        for (position, fit) in fits.enumerate() {
            match (self.verdict(&fit), strongest.0) {
                (verdict @ Verdict::Summary(_), _) => return (verdict, position),
                (verdict @ Verdict::Doubtful(_), Verdict::Data | Verdict::Doubtful(None)) => {
                    strongest = (verdict, position)
                }
                _ => {}
            }
        }
        strongest
    }
}

impl Findings {
    /// `what` is such as `row 9`, and `name` what `drop` and `keep` call it.
    fn add(&mut self, verdict: Verdict, place: String, what: &str, name: &str) {
        let cause = match verdict {
            Verdict::Data => return,
            Verdict::Summary(statistic) => {
                return self.notes.push(format!(
                    "Left out {what} ({}): the {} of others.",
                    quoted(name),
                    statistic.name()
                ));
            }
            Verdict::Doubtful(Some(statistic)) => {
                format!("this equals the {} of others, so it may be no outcome.", statistic.name())
            }
            Verdict::Doubtful(None) => {
                "this looks like totals or another summary, but its numbers do not confirm it.".into()
            }
        };
        self.faults.add(place, format!("{cause} {}", drop_or_keep(name)));
    }
}

/// The positions worth trying among ordinary names: the ends, and the values that a mean or a sum would have.
fn likely_positions(values: &[f64]) -> Vec<usize> {
    let sum: f64 = values.iter().sum();
    let nearest =
        |aim: f64| (0..values.len()).min_by(|&a, &b| (values[a] - aim).abs().total_cmp(&(values[b] - aim).abs()));
    let ends = (0..values.len()).filter(|&position| position < AT_EACH_END || position + AT_EACH_END >= values.len());
    let mut positions: Vec<usize> = ends.chain(nearest(sum / values.len() as f64)).chain(nearest(sum / 2.0)).collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}
