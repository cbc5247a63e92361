use super::Tables;
use crate::kernel::aligned::BLOCK;
use crate::kernel::{Lanes, Operation, Scalar};

/// Probes all moves, and finds the first with the lowest change, and that change.
pub(crate) struct BestMove {
    /// A tabu move counts if its change is below this, which is 0 or less. Padding has a positive change.
    pub aspiration: i32,
}

impl Operation for BestMove {
    type Output = Option<(usize, i32)>;

    #[inline(always)]
    fn run<S: Scalar, L: Lanes<S>>(self, tables: &mut Tables<S>) -> Self::Output {
        let width = L::WIDTH;
        let span = tables.moves.next_multiple_of(L::WIDTH);
        let constant = L::splat(2 * tables.length as i32 - 2);
        let singles = (tables.convolutions[..2 * span].chunks_exact(2 * width))
            .zip(tables.signs[tables.margin..][..span].chunks_exact(width))
            .zip(tables.fields[..span].chunks_exact(width))
            .zip(tables.tabu_limits[..span].chunks_exact(width));
        let mut lowest = Lowest::<L>::new(self.aspiration);
        match &tables.skew {
            None => {
                for (((v, signs), fields), tabu_limits) in singles {
                    lowest.offer(constant.add(L::load_even(v)).sub(L::load(signs).mul(L::load(fields))), tabu_limits);
                }
            }
            Some(skew) => {
                let terms = (tables.correlations[..2 * span].chunks_exact(2 * width))
                    .zip(skew.flips[..span].chunks_exact(width))
                    .zip(skew.correlation_weights[..span].chunks_exact(width))
                    .zip(skew.constants[..span].chunks_exact(width))
                    .zip(skew.partners[..span].chunks_exact(width));
                for ((((v, signs), fields), tabu_limits), ((((c, flips), weights), constants), partners)) in
                    singles.zip(terms)
                {
                    let signs = L::load(signs);
                    let single = constant.add(L::load_even(v)).sub(signs.mul(L::load(fields)));
                    let between = L::load(weights).mul(L::load_even(c)).sub(signs.mul(L::load(partners)));
                    lowest.offer(L::load(flips).mul(single).add(between).add(L::load(constants)), tabu_limits);
                }
            }
        }
        lowest.finish()
    }
}

/// The lowest change that each lane has seen, and where. It has no branch, since any would be unpredictable.
struct Lowest<L> {
    changes: L,
    places: L,
    next_places: L,
    aspiration: L,
}

impl<L> Lowest<L> {
    #[inline(always)]
    fn new<S: Scalar>(aspiration: i32) -> Self
    where
        L: Lanes<S>,
    {
        let next_places = L::load(&std::array::from_fn::<S, BLOCK, _>(|lane| S::wrap(lane as i32)));
        let aspiration = L::splat(aspiration.clamp(S::MIN.into(), 0));
        Self { changes: L::splat(S::MAX.into()), places: next_places, next_places, aspiration }
    }

    #[inline(always)]
    fn offer<S: Scalar>(&mut self, changes: L, tabu_limits: &[S])
    where
        L: Lanes<S>,
    {
        let limit = L::load(tabu_limits).max(self.aspiration).min(self.changes);
        self.places = changes.if_less(limit, self.next_places, self.places);
        self.changes = changes.if_less(limit, changes, self.changes);
        self.next_places = self.next_places.add(L::splat(L::WIDTH as i32));
    }

    #[inline(always)]
    fn finish<S: Scalar>(self) -> Option<(usize, i32)>
    where
        L: Lanes<S>,
    {
        let change = self.changes.least();
        let place = L::splat(change.into()).if_less(self.changes, L::splat(S::MAX.into()), self.places).least();
        (change < S::MAX).then_some((place.into() as usize, change.into()))
    }
}
