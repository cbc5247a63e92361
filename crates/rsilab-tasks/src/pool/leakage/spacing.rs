//! The spacing of a group's outcomes, without their unit, their sign or the candidates that they belong to.
//!
//! Invariant: a spacing holds positions between the lowest and the highest outcome, and so no outcome itself.

use super::values::{Outcomes, ascending, decimal_step, mix};

/// The position of the highest outcome; the lowest is at 0.
pub const TOP: f64 = 65_535.0;
const QUANTILES: usize = 24;
const LANDMARKS: usize = 124;
/// What storing positions in 16 bits can move them by, on the two sides together.
pub const SLACK: f64 = 2.0;
/// How many of the lowest and highest values are tried as the ones that both groups have.
const ANCHORS: usize = 3;
/// The evidence, in nats, that one alignment must show.
const NEEDED: f64 = 16.0;
const SHARED: f64 = 0.6;
/// The evidence at which an alignment is given up.
const HOPELESS: f64 = -8.0;
/// A gap between marks counts as no wider than this.
const WIDEST_GAP: f64 = TOP / 8.0;
/// Fewer landmarks on a mark are never enough evidence.
pub const MIN_HITS: usize = 3;

/// The positions of a low and a high landmark.
pub type Span = (f64, f64);

#[derive(Clone)]
pub struct Spacing {
    count: usize,
    /// The last decimal place, and the grid that values tend to lie on, as distances.
    pub step: f64,
    pub grain: f64,
    quantiles: Vec<f64>,
    /// The distinct values, or if there are too many, the lowest and the highest.
    pub landmarks: Vec<f64>,
    has_hole: bool,
}

impl Spacing {
    pub fn of(group: &Outcomes) -> Option<Self> {
        let [low, _, _, .., high] = group.distinct[..] else { return None };
        let distance = |length: f64| (length / (high - low) * TOP).round().min(TOP);
        let mut landmarks: Vec<f64> = group.distinct.iter().map(|value| distance(value - low)).collect();
        landmarks.dedup();
        let has_hole = landmarks.len() > LANDMARKS;
        if has_hole {
            landmarks.drain(LANDMARKS / 2..landmarks.len() - LANDMARKS / 2);
        }
        // Where significant digits were kept, the largest values are the coarsest.
        let by_size = ascending(group.distinct.iter().map(|value| value.abs()));
        let largest = &by_size[by_size.len().saturating_sub(6)..];
        Some(Self {
            count: group.sorted.len(),
            step: distance(decimal_step(largest)),
            grain: distance(group.grid()),
            quantiles: (0..QUANTILES).map(|at| distance(group.sorted[rank(at, group.sorted.len())] - low)).collect(),
            landmarks,
            has_hole,
        })
    }

    /// A digest of the positions, then everything under its mask, so that no word is common to unrelated groups.
    pub fn pack(self) -> Vec<u64> {
        let sizes =
            (self.count as u64 & 0x7f_ffff) << 9 | (self.landmarks.len() as u64) << 1 | u64::from(self.has_hole);
        let positions = [self.quantiles, self.landmarks].concat();
        let word = |four: &[f64]| four.iter().rev().fold(0, |word, &position| word << 16 | position as u64);
        let digest = positions.chunks(4).map(word).fold(sizes, mix);
        let words = [sizes << 32 | word(&[self.step, self.grain])].into_iter().chain(positions.chunks(4).map(word));
        [digest].into_iter().chain(words.zip(0..).map(|(word, index)| word ^ mix(digest, index))).collect()
    }

    /// The spacing at the start of `packed`, and the words after it.
    pub fn unpack(packed: &[u64]) -> Option<(Self, &[u64])> {
        let (&digest, masked) = packed.split_first()?;
        let mut words = masked.iter().zip(0..).map(|(word, index)| word ^ mix(digest, index));
        let positions = |word: u64| [0, 16, 32, 48].map(|shift| f64::from((word >> shift) as u16));
        let header = words.next()?;
        let ([step, grain, ..], sizes) = (positions(header), (header >> 32) as usize);
        let all: Vec<f64> = words.flat_map(positions).collect();
        let landmarks = all.get(QUANTILES..QUANTILES + (sizes >> 1 & 0xff))?.to_vec();
        let count = sizes >> 9;
        let quantiles = all[..QUANTILES].to_vec();
        let has_hole = sizes & 1 == 1 && landmarks.len() == LANDMARKS;
        let rest = masked.get(1 + (QUANTILES + landmarks.len()).div_ceil(4)..)?;
        (count > 0 && landmarks.len() >= 2)
            .then_some((Self { count, step, grain, quantiles, landmarks, has_hole }, rest))
    }

    /// The last item only breaks ties, so that the order of the two spacings never matters.
    pub fn size(&self) -> (usize, usize, &[f64]) {
        (self.landmarks.len(), self.count, &self.landmarks)
    }

    pub fn negated(&self) -> Self {
        let turn = |positions: &[f64]| positions.iter().rev().map(|position| TOP - position).collect();
        Self { quantiles: turn(&self.quantiles), landmarks: turn(&self.landmarks), ..*self }
    }

    /// The same number of outcomes, and every quantile where rounding could have put it.
    pub fn is_rounding_of(&self, other: &Self) -> bool {
        let shifts = || self.quantiles.iter().zip(&other.quantiles).map(|(a, b)| a - b);
        let coarser = self.step.max(other.step);
        if self.count != other.count || shifts().any(|shift| shift.abs() > coarser + SLACK) {
            return false;
        }
        let shifts = ascending(shifts());
        // Two groups on one grid are copies only if they agree exactly: neither is a rounding of the other.
        let spread = shifts[QUANTILES - 1] - shifts[0];
        if coarser < 3.0 * self.step.min(other.step) && spread > 2.0 * SLACK {
            return false;
        }
        let width = spread.max(self.grain).max(other.grain).max(SLACK);
        let evidence = ascending((1..QUANTILES).map(|at| {
            let outcomes = (rank(at, self.count) - rank(at - 1, self.count)).max(1) as f64;
            // How widely the same interval of an unrelated sample would scatter.
            let scatter = (self.quantiles[at] - self.quantiles[at - 1]) * (3.5 / outcomes.sqrt()).min(2.0);
            (scatter / width).max(1.0).ln()
        }));
        // The gaps add up to the whole, so one of them is no news.
        evidence[..evidence.len() - 1].iter().sum::<f64>() >= NEEDED
    }

    /// With the two spans laid on each other, far more of this group's values fall on the other's than by chance.
    pub fn is_drawn_from(&self, other: &Self, own: Span, theirs: Span) -> bool {
        self.evidence(other, own, theirs) >= needed_of_one_way()
    }

    pub fn last_before_hole(&self) -> Option<f64> {
        self.landmarks.get(LANDMARKS / 2 - 1).copied().filter(|_| self.has_hole)
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let highs = || self.landmarks.iter().rev().take(ANCHORS);
        let lows = self.landmarks.iter().take(ANCHORS);
        lows.flat_map(move |&low| highs().map(move |&high| (low, high))).filter(|(low, high)| high - low > TOP / 8.0)
    }

    /// The log odds that three in five of the values are shared, once the two spans are laid on each other.
    fn evidence(&self, other: &Self, own: Span, theirs: Span) -> f64 {
        let scale = (theirs.1 - theirs.0) / (own.1 - own.0);
        let fine = (self.step * scale).min(other.step);
        let coarse = (self.step * scale).max(other.step);
        let tolerance = SLACK * scale.max(1.0) + if coarse >= 3.0 * fine { coarse } else { 0.0 };
        let width = (2.0 * tolerance).max(self.grain * scale).max(other.grain);
        let marks = &other.landmarks;
        let mut evidence = 0.0;
        let mut previous = f64::MIN;
        for &landmark in self.landmarks.iter().filter(|&&landmark| landmark != own.0 && landmark != own.1) {
            let position = theirs.0 + (landmark - own.0) * scale;
            let above = marks.partition_point(|&mark| mark < position).clamp(1, marks.len() - 1);
            // A cluster that falls on one mark counts once, and nothing is known inside the hole.
            if position - previous <= width || other.has_hole && above == LANDMARKS / 2 {
                continue;
            }
            previous = position;
            let nearest = if marks[above] - position < position - marks[above - 1] { above } else { above - 1 };
            let gaps = [nearest, nearest + 1].into_iter().filter(|&end| (1..marks.len()).contains(&end));
            let room: f64 = gaps.map(|end| (marks[end] - marks[end - 1]).min(WIDEST_GAP) / 2.0).sum();
            let chance = (width / room).min(1.0);
            evidence += if (marks[nearest] - position).abs() <= tolerance {
                (SHARED / chance + 1.0 - SHARED).ln()
            } else {
                (1.0 - SHARED).ln()
            };
            if evidence < HOPELESS {
                break;
            }
        }
        evidence
    }
}

/// The evidence, allowing for all the ways of laying two spacings on each other.
fn needed_of_one_way() -> f64 {
    NEEDED + (2.0 * (ANCHORS as f64).powi(4)).ln()
}

/// The most evidence that one landmark can give.
fn best_hit() -> f64 {
    (SHARED * WIDEST_GAP / (2.0 * SLACK) + 1.0 - SHARED).ln()
}

/// An alignment with no more hits than these has been given up once it has counted this many landmarks.
pub fn landmarks_until_hopeless(hits: usize) -> usize {
    hits + ((HOPELESS - hits as f64 * best_hit()) / (1.0 - SHARED).ln()) as usize + 1
}

fn rank(quantile: usize, count: usize) -> usize {
    (quantile as f64 * (count - 1) as f64 / (QUANTILES - 1) as f64).round() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_than_the_fewest_hits_are_never_enough() {
        assert!((MIN_HITS - 1) as f64 * best_hit() < needed_of_one_way());
    }
}
