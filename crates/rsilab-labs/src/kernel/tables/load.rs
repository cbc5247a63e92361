use super::Tables;
use crate::kernel::{Lanes, Operation, Scalar};

/// Computes the tables of a sequence from scratch, in O(N²).
pub(crate) struct Load<'a>(pub &'a [i8]);

impl Operation for Load<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Scalar, L: Lanes<S>>(self, tables: &mut Tables<S>) {
        for (place, &sign) in self.0.iter().enumerate() {
            tables.set_sign(place, sign.into());
            tables.update_partner(place, sign.into());
        }
        let length = tables.length;
        let margin = tables.margin;
        let [forward, backward] = [&tables.signs, &tables.reversed].map(|signs| &signs[margin..][..length]);
        let start = margin + 1 - length;
        let span = tables.table_length().next_multiple_of(L::WIDTH);
        sliding_dot_products::<S, L>(backward, &tables.signs[start..], &mut tables.convolutions[..span]);
        sliding_dot_products::<S, L>(forward, &tables.signs[start..], &mut tables.correlations[..span]);
        let span = tables.moves.next_multiple_of(L::WIDTH);
        sliding_dot_products::<S, L>(backward, &tables.correlations, &mut tables.fields[..span]);
    }
}

/// `sums[m] = Σ weights[i]·numbers[m + i]`.
#[inline(always)]
fn sliding_dot_products<S: Scalar, L: Lanes<S>>(weights: &[S], numbers: &[S], sums: &mut [S]) {
    for (block, sums) in sums.chunks_exact_mut(L::WIDTH).enumerate() {
        let mut sum = L::splat(0);
        for (&weight, window) in weights.iter().zip(numbers[block * L::WIDTH..].windows(L::WIDTH)) {
            sum = sum.add(L::splat(weight.into()).mul(L::load(window)));
        }
        sum.store(sums);
    }
}
