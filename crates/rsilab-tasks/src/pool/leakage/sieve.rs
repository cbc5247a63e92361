//! Compares one spacing with many smaller ones. Each may be laid on it in 162 ways, and like groups share their keys.
//!
//! Invariant: it skips only those ways in which [`Spacing::is_drawn_from`] would find too few landmarks on a mark.

use std::collections::BTreeMap;

use super::spacing::{MIN_HITS, SLACK, Spacing, Span, TOP, landmarks_until_hopeless};

/// Far more than arithmetic can move a share of a span by.
const ROUNDING: f64 = 1e-9;
/// No span is shorter than an eighth of the whole, so this makes every share positive.
const WHOLE_TURNS: f64 = 8.0;

pub struct Sieve {
    /// As it is, and negated.
    turns: [Spacing; 2],
    /// Each span of each turn. A set of them is the bits of a number.
    spans: Vec<(usize, Span)>,
    shortest_span: f64,
    /// The share of a span up to which all marks are known.
    known_up_to: f64,
    /// After how many landmarks a comparison is given up, for each number of hits.
    hopeless_after: [usize; MIN_HITS],
    /// By their size. For each share of a span, the spans that have a mark near it.
    tables: BTreeMap<usize, Vec<u32>>,
}

impl Sieve {
    pub fn new(many: &Spacing) -> Self {
        let turns = [many.clone(), many.negated()];
        let spans = Vec::from_iter((0..2).flat_map(|turn| turns[turn].spans().map(move |span| (turn, span))));
        let holes = spans.iter().filter_map(|&(turn, span)| Some(share(turns[turn].last_before_hole()?, span)));
        Self {
            shortest_span: spans.iter().map(|(_, (low, high))| high - low).fold(TOP, f64::min),
            known_up_to: holes.fold(f64::INFINITY, f64::min) - ROUNDING,
            hopeless_after: std::array::from_fn(landmarks_until_hopeless),
            tables: BTreeMap::new(),
            turns,
            spans,
        }
    }

    /// Whether `few` is a rounding of this spacing, or was drawn from it.
    pub fn admits(&mut self, few: &Spacing) -> bool {
        self.turns.iter().any(|many| few.is_rounding_of(many))
            || few.spans().any(|own| {
                let promising = self.promising(few, own);
                let fits = |&(turn, span): &(usize, Span)| few.is_drawn_from(&self.turns[turn], own, span);
                promising != 0 && self.spans.iter().zip(0..).any(|(span, bit)| promising >> bit & 1 == 1 && fits(span))
            })
    }

    /// The spans on which enough of the first landmarks may fall on a mark, with `own` laid on them.
    fn promising(&mut self, few: &Spacing, own: Span) -> u32 {
        let (tolerance, width) = self.bounds(few, own);
        let size = 1 << ((2.0 / tolerance) as usize).max(1).ilog2();
        let table = self.tables.entry(size).or_insert_with(|| table(&self.turns, &self.spans, size));
        let per_length = 1.0 / (own.1 - own.0);
        // For each number, the spans with more hits than that.
        let mut hit = [0; MIN_HITS];
        let (mut counted, mut stage, mut highest) = (0, 0, f64::MIN);
        let mut promising = u32::MAX;
        for &landmark in &few.landmarks {
            let at = (landmark - own.0) * per_length;
            let is_apart = at - highest > width;
            highest = if at > highest { at } else { highest };
            if at > self.known_up_to {
                return promising;
            }
            if landmark == own.0 || landmark == own.1 {
                continue;
            }
            let near = table[cell(at, size)];
            (1..MIN_HITS).rev().for_each(|count| hit[count] |= hit[count - 1] & near);
            hit[0] |= near;
            counted += usize::from(is_apart);
            if counted == self.hopeless_after[stage] {
                promising &= hit[stage];
                stage += 1;
                if promising == 0 || stage == MIN_HITS {
                    break;
                }
            }
        }
        promising & hit[MIN_HITS - 1]
    }

    /// As shares of a span, the most by which a hit can miss its mark, and the widest cluster that can count as one.
    fn bounds(&self, few: &Spacing, own: Span) -> (f64, f64) {
        let (many, length) = (&self.turns[0], own.1 - own.0);
        let (step, finest, coarsest) = (few.step / length, many.step / TOP, many.step / self.shortest_span);
        let may_be_rounded = step + ROUNDING >= 3.0 * finest || coarsest + ROUNDING >= 3.0 * step;
        let tolerance = SLACK / length.min(self.shortest_span) + if may_be_rounded { step.max(coarsest) } else { 0.0 };
        let width = (2.0 * tolerance).max(few.grain / length).max(many.grain / self.shortest_span);
        (tolerance + ROUNDING, width + ROUNDING)
    }
}

/// It serves any tolerance of up to two cells.
fn table(turns: &[Spacing; 2], spans: &[(usize, Span)], size: usize) -> Vec<u32> {
    let mut table = vec![0; size];
    for (&(turn, span), bit) in spans.iter().zip(0..) {
        for &mark in &turns[turn].landmarks {
            let first = cell(share(mark, span), size) + 2 * size - 2;
            (first..first + 5).for_each(|near| table[near & (size - 1)] |= 1 << bit);
        }
    }
    table
}

fn share(position: f64, (low, high): Span) -> f64 {
    (position - low) / (high - low)
}

/// What lies outside the span wraps around, which can only add hits. `size` is a power of two.
fn cell(share: f64, size: usize) -> usize {
    ((share + WHOLE_TURNS) * size as f64) as i32 as usize & (size - 1)
}
