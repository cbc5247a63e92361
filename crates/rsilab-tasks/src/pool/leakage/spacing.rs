//! The spacing of a group's outcomes, without their unit, their sign or the candidates that they belong to.
//!
//! Invariant: a spacing holds positions between the lowest and the highest outcome, and so no outcome itself.

use super::values::{Outcomes, ascending, decimal_step, mix};

/// The position of the highest outcome; the lowest is at 0.
const TOP: f64 = 65_535.0;
const QUANTILES: usize = 24;
const LANDMARKS: usize = 124;
/// What storing positions in 16 bits can move them by, on the two sides together.
const SLACK: f64 = 2.0;
/// How many of the lowest and highest values are tried as the ones that both groups have.
const ANCHORS: usize = 3;
/// The evidence, in nats, that one alignment must show.
const NEEDED: f64 = 16.0;

pub struct Spacing {
    count: usize,
    /// The last decimal place, and the grid that values tend to lie on, as distances.
    step: f64,
    grain: f64,
    quantiles: Vec<f64>,
    /// The distinct values, or if there are too many, the lowest and the highest.
    landmarks: Vec<f64>,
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

    pub fn matches(&self, other: &Self) -> bool {
        let (few, many) = if self.size() <= other.size() { (self, other) } else { (other, self) };
        let fits = |many: &Self| few.is_rounding_of(many) || few.is_drawn_from(many);
        fits(many) || fits(&many.negated())
    }

    /// The last item only breaks ties, so that the order of the two spacings never matters.
    fn size(&self) -> (usize, usize, &[f64]) {
        (self.landmarks.len(), self.count, &self.landmarks)
    }

    fn negated(&self) -> Self {
        let turn = |positions: &[f64]| positions.iter().rev().map(|position| TOP - position).collect();
        Self { quantiles: turn(&self.quantiles), landmarks: turn(&self.landmarks), ..*self }
    }

    /// The same number of outcomes, and every quantile where rounding could have put it.
    fn is_rounding_of(&self, other: &Self) -> bool {
        let shifts = ascending(self.quantiles.iter().zip(&other.quantiles).map(|(a, b)| a - b));
        let coarser = self.step.max(other.step);
        if self.count != other.count || shifts.iter().any(|shift| shift.abs() > coarser + SLACK) {
            return false;
        }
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

    /// Under some change of unit, far more of this group's values fall on the other's than chance would put there.
    fn is_drawn_from(&self, other: &Self) -> bool {
        let needed = NEEDED + (2.0 * (ANCHORS as f64).powi(4)).ln();
        self.spans().any(|own| other.spans().any(|theirs| self.evidence(other, own, theirs) >= needed))
    }

    fn spans(&self) -> impl Iterator<Item = (f64, f64)> {
        let highs = || self.landmarks.iter().rev().take(ANCHORS);
        let lows = self.landmarks.iter().take(ANCHORS);
        lows.flat_map(move |&low| highs().map(move |&high| (low, high))).filter(|(low, high)| high - low > TOP / 8.0)
    }

    /// The log odds that three in five of the values are shared, once the two spans are laid on each other.
    fn evidence(&self, other: &Self, own: (f64, f64), theirs: (f64, f64)) -> f64 {
        const SHARED: f64 = 0.6;
        const HOPELESS: f64 = -8.0;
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
            let room: f64 = gaps.map(|end| (marks[end] - marks[end - 1]).min(TOP / 8.0) / 2.0).sum();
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

fn rank(quantile: usize, count: usize) -> usize {
    (quantile as f64 * (count - 1) as f64 / (QUANTILES - 1) as f64).round() as usize
}
