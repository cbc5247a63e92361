//! Recognises a study's families in the ledger's entries, whatever they were called there.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use rsilab_store::Fingerprints;
use rsilab_tasks::Dataset;
use rsilab_tasks::leakage::{FINGERPRINT_VERSION, is_same_data, keys, ledger_fingerprints};

const _: () = assert!(FINGERPRINT_VERSION == 1, "ledgers hold fingerprints of version 1, which must stay recognisable");

/// The two sides of a study.
#[derive(Default)]
pub struct Families {
    pub development: Fingerprints,
    pub held_out: Fingerprints,
}

impl Families {
    pub fn of(development: &Dataset, held_out: &Dataset) -> Self {
        Self { development: ledger_fingerprints(development), held_out: ledger_fingerprints(held_out) }
    }
}

/// Finds our groups by the elements of their sketches, so that reading the ledger stays linear.
pub struct Index<'a> {
    families: &'a Fingerprints,
    by_element: HashMap<u64, Vec<(&'a str, &'a [u64])>>,
    /// A comparison is slow, and every plan on the same data has the same sketches.
    compared: RefCell<HashMap<Vec<u64>, Vec<&'a str>>>,
}

impl<'a> Index<'a> {
    pub fn new(families: &'a Fingerprints) -> Self {
        let mut by_element: HashMap<u64, Vec<_>> = HashMap::new();
        for (family, sketch) in
            families.iter().flat_map(|(family, groups)| groups.iter().map(move |sketch| (family, sketch)))
        {
            for element in keys(sketch) {
                by_element.entry(*element).or_default().push((family.as_str(), &sketch[..]));
            }
        }
        Self { families, by_element, compared: RefCell::default() }
    }

    fn holds(&self, sketch: &[u64]) -> bool {
        let near = keys(sketch).first().and_then(|key| self.by_element.get(key));
        near.is_some_and(|near| near.iter().any(|(_, ours)| *ours == sketch))
    }

    /// Our families that an earlier one is the same as.
    fn matches<'t>(&self, groups: impl Iterator<Item = &'t Vec<u64>>) -> BTreeSet<&'a str> {
        let mut families = BTreeSet::new();
        for theirs in groups {
            if let Some(known) = self.compared.borrow().get(theirs) {
                families.extend(known);
                continue;
            }
            let near: BTreeSet<_> =
                theirs.iter().filter_map(|element| self.by_element.get(element)).flatten().collect();
            if !near.is_empty() {
                let same = near.into_iter().filter(|(_, ours)| is_same_data(ours, theirs));
                let same: Vec<&str> = same.map(|(family, _)| *family).collect();
                families.extend(&same);
                self.compared.borrow_mut().insert(theirs.clone(), same);
            }
        }
        families
    }

    pub fn has_any(&self, theirs: &Fingerprints) -> bool {
        theirs.values().any(|groups| !self.matches(groups.iter()).is_empty())
    }

    /// The final families that an entry exposed. A fingerprint can miss a heavily disguised group, so where most of an
    /// entry is recognised and the rest is nowhere in this study, that rest could be any of them. That counts unless
    /// they are over twice as many, as when a data set has grown and lost a few.
    pub fn exposed_by(&self, theirs: &Fingerprints, development: &Index<'_>) -> Vec<String> {
        let mut exposed = BTreeSet::new();
        let mut lost = 0;
        for groups in theirs.values() {
            // Our own development data may resemble the final families. The leak check, with all of both, decides that.
            let is_own = |sketch: &&Vec<u64>| development.holds(sketch) && !self.holds(sketch);
            let found = self.matches(groups.iter().filter(|sketch| !is_own(sketch)));
            lost += usize::from(found.is_empty() && development.matches(groups.iter()).is_empty());
            exposed.extend(found);
        }
        let others = self.families.len() - exposed.len();
        if !exposed.is_empty() && others <= 2 * lost && 2 * lost <= theirs.len() {
            return self.families.keys().cloned().collect();
        }
        exposed.into_iter().map(str::to_owned).collect()
    }
}
