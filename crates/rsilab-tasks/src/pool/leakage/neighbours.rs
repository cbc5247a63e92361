//! Which pairs of groups are worth comparing. A small table has all compared; a large one costs linear time.

use super::values::{Outcomes, mix};

pub type Pair = (u32, u32);

/// Comparing all pairs may read this many cells.
const ALL_PAIRS_BUDGET: usize = 25_000_000;
/// How many successors a group is compared with in each ordering.
const WINDOW: usize = 3;
const ORDERINGS: u64 = 8;
/// A value that more groups than this hold says nothing about any two of them.
const RARE: usize = 8;

/// Pairs whose outcomes may lie near a line, by candidate or by rank.
pub fn alike(groups: &[Outcomes]) -> Vec<Pair> {
    let count = groups.len() as u32;
    let cells: usize = groups.iter().map(|group| group.cells.len() + 20).sum();
    if cells * groups.len() / 2 <= ALL_PAIRS_BUDGET {
        return (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b))).collect();
    }
    let mut orders = Vec::new();
    let mut sort = |key: &dyn Fn(&Outcomes) -> (u64, f64)| {
        let mut order: Vec<((u64, f64), u32)> = groups.iter().map(key).zip(0..).collect();
        order.sort_by(|a, b| a.0.0.cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1)));
        orders.push(Vec::from_iter(order.into_iter().map(|(_, index)| index)));
    };
    for round in 0..ORDERINGS {
        sort(&|group| (signature(group, round), group.deviation));
    }
    // These do not need the candidates' names.
    sort(&|group| (group.cells.len() as u64, group.moment(|z| z * z * z).abs()));
    sort(&|group| (group.cells.len() as u64, group.moment(f64::abs)));
    sort(&|group| (group.cells.len() as u64, group.mean));
    close_in_any(&orders, groups.len())
}

/// Each pair once. They follow the orders, so that a group is still in the cache when it is next compared.
fn close_in_any(orders: &[Vec<u32>], count: usize) -> Vec<Pair> {
    let mut pairs = Vec::new();
    // Of each group, in the orders so far.
    let mut places = Vec::from_iter((0..count).map(|_| Vec::<usize>::with_capacity(orders.len())));
    for order in orders {
        let is_new =
            |&(a, b): &Pair| places[a as usize].iter().zip(&places[b as usize]).all(|(a, b)| a.abs_diff(*b) > WINDOW);
        for (place, &a) in order.iter().enumerate() {
            pairs.extend(order[place + 1..].iter().take(WINDOW).map(|&b| (a.min(b), a.max(b))).filter(is_new));
        }
        order.iter().enumerate().for_each(|(place, &index)| places[index as usize].push(place));
    }
    pairs
}

/// The signs of random projections. Near copies share a long prefix, and so sort close together.
fn signature(group: &Outcomes, round: u64) -> u64 {
    let mut sums = [0f32; 32];
    for &(candidate, value) in &group.cells {
        let signs = mix(candidate, round) as u32;
        let value = (((value - group.mean) / group.deviation) as f32).to_bits();
        for (bit, sum) in sums.iter_mut().enumerate() {
            *sum += f32::from_bits(value ^ (signs >> bit << 31));
        }
    }
    // Relative to the first sign, so that a negated copy gets the same signature.
    sums.iter().fold(0, |bits, sum| bits << 1 | u64::from((*sum > 0.0) == (sums[0] > 0.0)))
}

/// Pairs that have several rare values, or rare cells, in common.
pub fn overlapping(groups: &[Outcomes]) -> Vec<Pair> {
    let key = |value: f64| u64::from((value as f32).to_bits());
    let mut pairs = sharing(groups, |group| group.distinct.iter().map(|&value| key(value)).collect());
    pairs.extend(sharing(groups, |group| group.cells.iter().map(|cell| mix(cell.0, key(cell.1))).collect()));
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

fn sharing(groups: &[Outcomes], keys: impl Fn(&Outcomes) -> Vec<u64>) -> Vec<Pair> {
    let held = |(group, index): (&Outcomes, u32)| keys(group).into_iter().map(move |key| (key, index));
    let mut holders: Vec<(u64, u32)> = groups.iter().zip(0..).flat_map(held).collect();
    holders.sort_unstable();
    holders.dedup();
    let mut pairs: Vec<Pair> = Vec::new();
    for same in holders.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() <= RARE) {
        for (index, a) in same.iter().enumerate() {
            pairs.extend(same[index + 1..].iter().map(|b| (a.1, b.1)));
        }
    }
    pairs.sort_unstable();
    let size = |index: u32| groups[index as usize].distinct.len();
    let enough = |same: &&[Pair]| same.len() >= 4.max(size(same[0].0).min(size(same[0].1)) / 8);
    pairs.chunk_by(|a, b| a == b).filter(enough).map(|same| same[0]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_that_is_close_in_some_order_comes_once() {
        let mut random = rsilab_record::Seed::new(1).stream();
        let mut orders = vec![Vec::from_iter(0..30); 4];
        orders.iter_mut().for_each(|order| random.shuffle(order));
        let is_close = |&(a, b): &Pair| {
            orders.iter().flat_map(|order| order.windows(WINDOW + 1)).any(|near| near.contains(&a) && near.contains(&b))
        };
        let mut pairs = close_in_any(&orders, 30);
        pairs.sort_unstable();
        assert_eq!(pairs, Vec::from_iter((0..30).flat_map(|a| (a + 1..30).map(move |b| (a, b))).filter(is_close)));
    }
}
