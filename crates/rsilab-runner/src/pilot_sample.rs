//! The development cases of a pilot. Every lineage is scored on all of them, so a large set is sampled.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{Partition, Seed};

/// A family is cut only so that this many fit. A cut one varies more, which makes a forecast cautious.
const MIN_FAMILIES: usize = 8;

/// At most `size` ids, family by family. `None` if all the cases fit.
pub fn sample(partition: &Partition, size: usize, seed: Seed) -> Option<BTreeSet<&str>> {
    if partition.cases.len() <= size {
        return None;
    }
    let mut members = BTreeMap::<&str, Vec<&String>>::new();
    for (case, family) in &partition.cases {
        members.entry(family).or_default().push(case);
    }
    let mut families = Vec::from_iter(members.into_values());
    let mut random = seed.stream();
    random.shuffle(&mut families);
    // An improver needs some case that it can reach.
    let reachable = families.iter().position(|cases| cases.iter().any(|case| !partition.is_reserved(case)));
    families.rotate_left(reachable.unwrap_or(0));

    let largest_family = size / MIN_FAMILIES.min(families.len());
    let mut chosen = BTreeSet::new();
    for mut cases in families {
        random.shuffle(&mut cases);
        cases.truncate(largest_family);
        if chosen.len() + cases.len() > size {
            break;
        }
        chosen.extend(cases.into_iter().map(String::as_str));
    }
    Some(chosen)
}

#[cfg(test)]
mod tests {
    use rsilab_record::ContentId;

    use super::*;

    /// The sizes of the sample's families, out of `families` that have `each` cases.
    fn sizes(families: usize, each: usize) -> Option<Vec<usize>> {
        let cases = (0..families * each).map(|case| (case.to_string(), (case % families).to_string())).collect();
        let partition = Partition { dataset: ContentId::of(b""), cases, reserved: Vec::new() };
        let mut sizes = BTreeMap::new();
        for case in sample(&partition, 80, Seed::new(1))? {
            *sizes.entry(&partition.cases[case]).or_insert(0) += 1;
        }
        Some(sizes.into_values().collect())
    }

    #[test]
    fn families_stay_whole_unless_too_few_would_fit() {
        assert_eq!(sizes(80, 1), None);
        assert_eq!(sizes(900, 1), Some(vec![1; 80]));
        assert_eq!(sizes(900, 7), Some(vec![7; 11]));
        assert_eq!(sizes(20, 500), Some(vec![10; 8]));
        assert_eq!(sizes(2, 500), Some(vec![40; 2]));
    }
}
