//! LABS needs no data: a length is a group and its own family.

use std::collections::BTreeSet;

use rsilab_input::wording::count;
use rsilab_record::{Case, Dataset, LabsLength};

use super::Source;

pub fn id(length: u32) -> String {
    format!("N{length:03}")
}

pub fn read(lengths: &[u32]) -> Source {
    let lengths: BTreeSet<u32> = lengths.iter().copied().collect();
    let case =
        |length| Case { id: id(length), family: id(length), features: [("length".into(), length.into())].into() };
    let dataset = Dataset::Labs(lengths.iter().map(|&length| LabsLength { case: case(length), length }).collect());
    let summary = vec![format!("{}; each is a group and a family.", count(lengths.len(), "sequence length"))];
    Source { summary, ..Source::new(dataset, None) }
}
