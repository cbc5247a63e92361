//! How an evaluation ranks among the others of its task.

use crate::Id;

pub(crate) const MILLION: u64 = 1_000_000;

/// For each (task, energy), the share of the task's other entries that it beats, in parts per million. A tie counts
/// half, as does a task's only entry. One sort replaces the comparison of all pairs.
pub(crate) fn utilities(entries: &[(Id, u64)]) -> Vec<u64> {
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_unstable_by_key(|&index| entries[index]);
    let mut utilities = vec![MILLION / 2; entries.len()];
    for group in order.chunk_by(|&a, &b| entries[a].0 == entries[b].0).filter(|group| group.len() > 1) {
        let mut worse = group.len() as u64;
        for tied in group.chunk_by(|&a, &b| entries[a].1 == entries[b].1) {
            worse -= tied.len() as u64;
            let utility = (MILLION * worse + MILLION / 2 * (tied.len() as u64 - 1)) / (group.len() as u64 - 1);
            for &index in tied {
                utilities[index] = utility;
            }
        }
    }
    utilities
}

#[cfg(test)]
mod tests {
    use rsilab_record::Seed;

    use super::*;

    #[test]
    fn sorting_equals_comparing_all_pairs() {
        let mut random = Seed::new(1).stream();
        let entries: Vec<(Id, u64)> =
            (0..200).map(|_| (Id::of(&[random.below(60) as u8]), random.below(4) as u64)).collect();
        for (&(task, energy), utility) in entries.iter().zip(utilities(&entries)) {
            let group: Vec<u64> = entries.iter().filter(|other| other.0 == task).map(|other| other.1).collect();
            let halves: u64 = group.iter().map(|&other| u64::from(other > energy) + u64::from(other >= energy)).sum();
            assert_eq!(utility, (500_000 * (halves - 1)).checked_div(group.len() as u64 - 1).unwrap_or(500_000));
        }
    }
}
