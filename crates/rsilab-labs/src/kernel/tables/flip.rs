//! Taking a move. With `d = −2·s[p]`, and old values on the right, flipping `p` does this:
//!
//! ```text
//! T[j] += d·(V[j+p] + 2·C[j−p]) + 8·s[j] + 4·s[2p−j] + 4d·[j = p]
//! V[m] += 2d·s[m−p]                for m ≠ 2p
//! C[k] += d·(s[p+k] + s[p−k])      for k ≠ 0
//! ```
//!
//! The passes treat all lanes alike, and the exceptions are put right at the end. A vector load has to wait for any
//! narrower store that it overlaps, so keeping those stores together makes a step wait once.

use super::Tables;
use crate::kernel::aligned::BLOCK;
use crate::kernel::{Lanes, Operation, Scalar};
use crate::signs::skew_factor;

pub(crate) struct Flip(pub usize);

impl Operation for Flip {
    type Output = ();

    #[inline(always)]
    fn run<S: Scalar, L: Lanes<S>>(self, tables: &mut Tables<S>) {
        let Self(place) = self;
        tables.update_partner(place, -tables.signs[tables.margin + place].into());
        if tables.skew.is_some() && place + 1 < tables.moves {
            tables.flip_pair::<L>(place);
        } else {
            tables.flip::<L>(place);
        }
    }
}

impl<S: Scalar> Tables<S> {
    #[inline(always)]
    fn flip<L: Lanes<S>>(&mut self, p: usize) {
        let last = self.length - 1;
        let margin = self.margin;
        let width = L::WIDTH;
        let sign: i32 = self.signs[margin + p].into();
        let step = L::splat(-2 * sign);
        let four = L::splat(4);

        let span = self.moves.next_multiple_of(width);
        let windows = (self.convolutions[p..][..span].chunks_exact(width))
            .zip(self.correlations[last - p..][..span].chunks_exact(width))
            .zip(self.signs[margin..][..span].chunks_exact(width))
            .zip(self.reversed[margin + last - 2 * p..][..span].chunks_exact(width));
        for (field, (((v, c), own), mirrored)) in self.fields[..span].chunks_exact_mut(width).zip(windows) {
            let c = L::load(c);
            let own = L::load(own);
            let by_tables = step.mul(L::load(v).add(c).add(c));
            let by_signs = four.mul(own.add(own).add(L::load(mirrored)));
            L::load(field).add(by_tables).add(by_signs).store(field);
        }

        let span = self.table_length().next_multiple_of(width);
        let twice = step.add(step);
        let tables =
            (self.convolutions[..span].chunks_exact_mut(width)).zip(self.correlations[..span].chunks_exact_mut(width));
        let windows = (self.signs[margin - p..][..span].chunks_exact(width))
            .zip(self.signs[margin + p - last..][..span].chunks_exact(width))
            .zip(self.reversed[margin - p..][..span].chunks_exact(width));
        for ((v, c), ((shifted, ahead), behind)) in tables.zip(windows) {
            L::load(v).add(twice.mul(L::load(shifted))).store(v);
            L::load(c).add(step.mul(L::load(ahead).add(L::load(behind)))).store(c);
        }

        add(&mut self.fields[p], -8 * sign);
        add(&mut self.convolutions[2 * p], 4);
        add(&mut self.correlations[last], 4);
        self.set_sign(p, -sign);
    }

    /// Flips `p` and its mirror image `q`. Two flips composed, and shortened by the symmetry, with `σ = (−1)^(n−p)`:
    ///
    /// ```text
    /// T[j] += d·(V[j+p] + 2·C[j−p]) + σd·(V[j+q] + 2·C[j−q]) + (4·(−1)^(n−j) + 8σ)·(2σ·s[j] + s[j+q−p] + s[j+p−q])
    ///         + 12d·[j = p] + 4σd·[j = 2p−q]
    /// V[m] += 2d·(s[m−p] + σ·s[m−q])      leaving out s[p] and s[q]
    /// C[m−2n] += σ times the same, for even m
    /// ```
    #[inline(always)]
    fn flip_pair<L: Lanes<S>>(&mut self, p: usize) {
        let centre = self.moves - 1;
        let margin = self.margin;
        let width = L::WIDTH;
        let q = 2 * centre - p;
        let sign: i32 = self.signs[margin + p].into();
        let sigma: i32 = skew_factor(centre - p).into();
        let even = L::load(&std::array::from_fn::<S, BLOCK, _>(|lane| S::wrap(i32::from(lane % 2 == 0))));
        let parity = i32::from(skew_factor(centre));
        let weight = even.mul(L::splat(8 * parity)).add(L::splat(8 * sigma - 4 * parity));
        let step = L::splat(-2 * sign);
        let mirror_step = L::splat(-2 * sign * sigma);
        let own_weight = L::splat(2 * sigma);

        let span = self.moves.next_multiple_of(width);
        let tables = (self.convolutions[p..][..span].chunks_exact(width))
            .zip(self.correlations[q..][..span].chunks_exact(width))
            .zip(self.convolutions[q..][..span].chunks_exact(width))
            .zip(self.correlations[p..][..span].chunks_exact(width));
        let signs = (self.signs[margin..][..span].chunks_exact(width))
            .zip(self.signs[margin + q - p..][..span].chunks_exact(width))
            .zip(self.signs[margin + p - q..][..span].chunks_exact(width));
        let fields = self.fields[..span].chunks_exact_mut(width);
        for ((field, (((v, c), mirror_v), mirror_c)), ((own, ahead), behind)) in fields.zip(tables).zip(signs) {
            let c = L::load(c);
            let mirror_c = L::load(mirror_c);
            let by_flip = step.mul(L::load(v).add(c).add(c));
            let by_mirror = mirror_step.mul(L::load(mirror_v).add(mirror_c).add(mirror_c));
            let by_signs = weight.mul(own_weight.mul(L::load(own)).add(L::load(ahead)).add(L::load(behind)));
            L::load(field).add(by_flip).add(by_mirror).add(by_signs).store(field);
        }

        let span = self.table_length().next_multiple_of(width);
        let to_correlations = even.mul(L::splat(sigma));
        let twice = step.add(step);
        let mirror_twice = mirror_step.add(mirror_step);
        let tables =
            (self.convolutions[..span].chunks_exact_mut(width)).zip(self.correlations[..span].chunks_exact_mut(width));
        let windows = (self.signs[margin - p..][..span].chunks_exact(width))
            .zip(self.signs[margin - q..][..span].chunks_exact(width));
        for ((v, c), (shifted, mirror_shifted)) in tables.zip(windows) {
            let change = twice.mul(L::load(shifted)).add(mirror_twice.mul(L::load(mirror_shifted)));
            L::load(v).add(change).store(v);
            L::load(c).add(to_correlations.mul(change)).store(c);
        }

        add(&mut self.fields[p], -24 * sign);
        add(&mut self.fields[(2 * p).saturating_sub(q)], -8 * sign * sigma * i32::from(2 * p >= q));
        for (m, excess) in [(2 * p, -4), (p + q, -8 * sigma), (2 * q, -4)] {
            add(&mut self.convolutions[m], -excess);
            add(&mut self.correlations[m], -excess * sigma);
        }
        self.set_sign(p, -sign);
        self.set_sign(q, -sign * sigma);
    }
}

#[inline(always)]
fn add<S: Scalar>(entry: &mut S, amount: i32) {
    *entry = S::wrap((*entry).into().wrapping_add(amount));
}
