//! The tables that make a probe take constant time.
//!
//! With `C[−k] = C[k]` and `C[0] = N`, they are `V[m] = Σ s[i]·s[m−i]` and `T[j] = Σ C[j−i]·s[i]`. Flipping `j` changes
//! the energy by four times `D[j] = 2N − 2 + V[2j] − s[j]·T[j]`.
//!
//! A skew-symmetric move flips `j` and its mirror image. About the centre n, with `σ = (−1)^(n−j)`, it changes the
//! energy by four times `2·D[j] + 4σ·C[2n−2j] + 2σ·(−1)^n − 8 − 8σ·s[j]·s[3j−2n]`.
//!
//! Invariant: all of this only adds and multiplies, so `T` may wrap. Only the change itself has to fit a lane.

mod best_move;
mod flip;
mod load;

pub(crate) use best_move::BestMove;
pub(crate) use flip::Flip;
pub(crate) use load::Load;

use super::Scalar;
use super::aligned::{Aligned, BLOCK};
use crate::signs::skew_factor;

#[derive(Clone, Debug)]
pub(crate) struct Tables<S> {
    length: usize,
    /// The length, or up to the centre if skew-symmetric. `T` is kept for these places only.
    moves: usize,
    /// How many zeros stand before the signs, so that a shifted window needs no test for the ends.
    margin: usize,
    signs: Aligned<S>,
    reversed: Aligned<S>,
    /// `C[k]` at `N − 1 + k`.
    correlations: Aligned<S>,
    convolutions: Aligned<S>,
    fields: Aligned<S>,
    /// A move counts only if its change is below this: `MIN` for a tabu move and for padding, and `MAX` otherwise.
    tabu_limits: Aligned<S>,
    skew: Option<Skew<S>>,
}

/// The terms of a skew-symmetric move, by place. They make the centre a single flip, and the padding a change of 1.
#[derive(Clone, Debug)]
struct Skew<S> {
    flips: Aligned<S>,
    correlation_weights: Aligned<S>,
    constants: Aligned<S>,
    /// `8σ·s[3j−2n]`.
    partners: Aligned<S>,
}

impl<S: Scalar> Tables<S> {
    /// Holds no sequence until [`Load`] has run.
    pub fn new(length: usize, skew: bool) -> Self {
        let margin = length.next_multiple_of(BLOCK);
        let moves = if skew { length.div_ceil(2) } else { length };
        let zeros = |length: usize| Aligned::filled(length, S::wrap(0));
        let mut tabu_limits = Aligned::filled(moves, S::MIN);
        tabu_limits[..moves].fill(S::MAX);
        Self {
            length,
            moves,
            margin,
            signs: zeros(3 * margin + BLOCK),
            reversed: zeros(3 * margin + BLOCK),
            correlations: zeros(2 * margin),
            convolutions: zeros(2 * margin),
            fields: zeros(moves),
            tabu_limits,
            skew: skew.then(|| Skew::new(length / 2)),
        }
    }

    /// The highest energy at which every change surely fits a lane.
    ///
    /// A move changes each `C[k]` by some `−2·u[k]`, and so the energy by `4·(Σu² − Σ C·u)`. `Σu²` is at most 2N for
    /// one flip and 8N for two, and `|Σ C·u| ≤ √(E·Σu²)`.
    pub fn energy_limit(length: usize, skew: bool) -> u64 {
        let squares = (if skew { 8 } else { 2 } * length as u64).max(1);
        (S::MAX.into() as u64 - 1).saturating_sub(squares).pow(2) / squares
    }

    /// Exact in any lanes, since no correlation exceeds the length.
    pub fn energy(&self) -> u64 {
        self.correlations[..self.length.saturating_sub(1)]
            .iter()
            .map(|&each| u64::from(each.into().unsigned_abs()).pow(2))
            .sum()
    }

    /// A quarter of the change in energy.
    #[inline]
    pub fn change(&self, j: usize) -> i32 {
        let sign: i32 = self.signs[self.margin + j].into();
        let single = 2 * self.length as i32 - 2 + self.convolutions[2 * j].into() - sign * self.fields[j].into();
        let change = self.skew.as_ref().map_or(single, |skew| {
            skew.flips[j].into() * single + skew.correlation_weights[j].into() * self.correlations[2 * j].into()
                - sign * skew.partners[j].into()
                + skew.constants[j].into()
        });
        S::wrap(change).into()
    }

    #[inline]
    pub fn set_tabu(&mut self, j: usize, tabu: bool) {
        self.tabu_limits[..self.moves][j] = if tabu { S::MIN } else { S::MAX };
    }

    /// How much of `V` and `C` is kept: what the kept part of `T` depends on.
    #[inline(always)]
    fn table_length(&self) -> usize {
        (self.moves + self.length).saturating_sub(1)
    }

    #[inline(always)]
    fn set_sign(&mut self, place: usize, sign: i32) {
        self.signs[self.margin + place] = S::wrap(sign);
        self.reversed[self.margin + self.length - 1 - place] = S::wrap(sign);
    }

    /// Updates `partners` for the move `j`, if there is one, whose `3j − 2n` is `place`.
    #[inline(always)]
    fn update_partner(&mut self, place: usize, sign: i32) {
        let three_j = place + self.length - 1;
        let centre = self.length / 2;
        if let Some(skew) = &mut self.skew {
            // The centre's entry takes the writes that concern no move, since a branch here is mispredicted often.
            let has_partner = three_j.is_multiple_of(3) & (place < centre);
            let j = std::hint::select_unpredictable(has_partner, three_j / 3, centre);
            skew.partners[j] = S::wrap(2 * skew.correlation_weights[j].into() * sign);
        }
    }
}

impl<S: Scalar> Skew<S> {
    fn new(centre: usize) -> Self {
        let filled = |value: i32| Aligned::filled(centre + 1, S::wrap(value));
        let mut skew =
            Self { flips: filled(0), correlation_weights: filled(0), constants: filled(1), partners: filled(0) };
        for j in 0..centre {
            let sigma = i32::from(skew_factor(centre - j));
            skew.flips[j] = S::wrap(2);
            skew.correlation_weights[j] = S::wrap(4 * sigma);
            skew.constants[j] = S::wrap(2 * sigma * i32::from(skew_factor(centre)) - 8);
        }
        skew.flips[centre] = S::wrap(1);
        skew.constants[centre] = S::wrap(0);
        skew
    }
}
