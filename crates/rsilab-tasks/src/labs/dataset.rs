//! The stored form of LABS. It needs no data: a length is a case and its own family.

use std::collections::BTreeSet;

use rsilab_input::wording::count;
use rsilab_record::Case;
use serde::{Deserialize, Serialize};

use crate::{Dataset, Source};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Labs(pub Vec<LabsLength>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LabsLength {
    /// Its features hold `length` too.
    pub case: Case,
    pub length: u32,
}

pub fn source(lengths: &[u32]) -> Source {
    let mut cases = Vec::new();
    for &length in BTreeSet::from_iter(lengths) {
        let id = format!("N{length:03}");
        let case = Case { family: id.clone(), id, features: [("length".into(), length.into())].into() };
        cases.push(LabsLength { case, length });
    }
    let summary = vec![format!("{}; each is a group and a family.", count(cases.len(), "sequence length"))];
    Source::new(Dataset::new(Labs(cases)), summary)
}
