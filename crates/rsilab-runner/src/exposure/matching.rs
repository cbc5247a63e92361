//! Recognises a study's families in the ledger's entries, whatever they were called there.

use std::collections::{BTreeSet, HashMap};

use rsilab_store::Fingerprints;
use rsilab_tasks::Dataset;
use rsilab_tasks::leakage::{FINGERPRINT_VERSION, Holders, keys, ledger_fingerprints, same_data};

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

/// Finds our groups in the entries of a ledger, at a cost that follows their size.
pub struct Index<'a> {
    families: &'a Fingerprints,
    /// Each with its family.
    sketches: Vec<(&'a str, &'a [u64])>,
    /// The families that have a sketch. A study's own entries need no more than this.
    owners: HashMap<&'a [u64], Vec<&'a str>>,
    holders: Option<Holders>,
    /// A comparison is slow, and every plan on the same data has the same sketches.
    compared: HashMap<Vec<u64>, Vec<&'a str>>,
}

impl<'a> Index<'a> {
    pub fn new(families: &'a Fingerprints) -> Self {
        let mut index =
            Self { families, sketches: Vec::new(), owners: HashMap::new(), holders: None, compared: HashMap::new() };
        for (family, groups) in families {
            for sketch in groups.iter().filter(|sketch| !keys(sketch).is_empty()) {
                index.sketches.push((family, sketch));
                index.owners.entry(sketch).or_default().push(family);
            }
        }
        index
    }

    fn holds(&self, sketch: &[u64]) -> bool {
        self.owners.contains_key(sketch)
    }

    /// Compares them all at once, which is far quicker than one by one.
    fn compare<'t>(&mut self, theirs: impl Iterator<Item = &'t Vec<u64>>) {
        let theirs = Vec::from_iter(theirs.filter(|sketch| !self.compared.contains_key(*sketch)).map(Vec::as_slice));
        if theirs.is_empty() {
            return;
        }
        let holders = self.holders.get_or_insert_with(|| Holders::new(self.sketches.iter().map(|(_, it)| keys(it))));
        let theirs = Vec::from_iter(theirs.into_iter().filter(|sketch| holders.have_any(sketch)));
        let mut elements = theirs.concat();
        elements.sort_unstable();
        elements.dedup();
        let (families, ours): (Vec<_>, Vec<_>) = holders.of_any(&elements).iter().map(|&at| self.sketches[at]).unzip();
        let mut found = vec![Vec::new(); theirs.len()];
        same_data(&ours, &theirs).into_iter().for_each(|(in_ours, in_theirs)| found[in_theirs].push(families[in_ours]));
        self.compared.extend(theirs.into_iter().map(<[u64]>::to_vec).zip(found));
    }

    /// Our families that it is the same as, once it has been compared.
    fn matches(&self, theirs: &[u64]) -> impl Iterator<Item = &'a str> {
        self.compared.get(theirs).into_iter().flatten().copied()
    }

    /// How many of these families of theirs are none of ours.
    fn count_unknown(&mut self, mut theirs: Vec<&Vec<Vec<u64>>>) -> usize {
        theirs.retain(|groups| !groups.iter().any(|sketch| self.holds(sketch)));
        self.compare(theirs.iter().copied().flatten());
        theirs.iter().filter(|groups| groups.iter().all(|sketch| self.matches(sketch).next().is_none())).count()
    }

    pub fn has_any(&mut self, theirs: &Fingerprints) -> bool {
        theirs.values().flatten().any(|sketch| self.holds(sketch))
            || self.count_unknown(theirs.values().collect()) < theirs.len()
    }

    /// The final families that an entry exposed. A fingerprint can miss a heavily disguised group, so where most of an
    /// entry is recognised and the rest is nowhere in this study, that rest could be any of them. That counts unless
    /// they are over twice as many, as when a data set has grown and lost a few.
    pub fn exposed_by(&mut self, theirs: &Fingerprints, development: &mut Index<'_>) -> Vec<String> {
        let families = self.families;
        let all = || families.keys().cloned().collect();
        let equal = theirs.values().flatten().filter_map(|sketch| self.owners.get(&sketch[..]));
        let mut exposed = BTreeSet::from_iter(equal.flatten().copied());
        if exposed.len() == families.len() {
            return all();
        }
        // Our own development data may resemble the final families. The leak check, with all of both, decides that.
        let is_foreign = |sketch: &&Vec<u64>| !development.holds(sketch) || self.holds(sketch);
        let foreign = Vec::from_iter(theirs.values().map(|groups| Vec::from_iter(groups.iter().filter(is_foreign))));
        self.compare(foreign.iter().flatten().copied());
        let mut unmatched = Vec::new();
        for (groups, foreign) in theirs.values().zip(foreign) {
            let mut found = foreign.into_iter().flat_map(|sketch| self.matches(sketch)).peekable();
            unmatched.extend(found.peek().is_none().then_some(groups));
            exposed.extend(found);
        }
        if !exposed.is_empty() {
            let (others, lost) = (families.len() - exposed.len(), development.count_unknown(unmatched));
            if others <= 2 * lost && 2 * lost <= theirs.len() {
                return all();
            }
        }
        exposed.into_iter().map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use rsilab_record::{Random, Seed};
    use rsilab_tasks::leakage::is_same_data;

    use super::*;

    /// Sketches this short are the same if they have a number in common.
    fn families(random: &mut Random) -> Fingerprints {
        let sketch = |random: &mut Random| Vec::from_iter((0..=random.below(2)).map(|_| random.below(25) as u64));
        let family = |random: &mut Random| Vec::from_iter((0..=random.below(2)).map(|_| sketch(random)));
        (0..random.below(5)).map(|number| (number.to_string(), family(random))).collect()
    }

    fn plain_matches<'a>(ours: &'a Fingerprints, theirs: &[&Vec<u64>]) -> BTreeSet<&'a String> {
        let is_known = |sketch: &Vec<u64>| theirs.iter().any(|other| is_same_data(sketch, other));
        ours.iter().filter(|(_, groups)| groups.iter().any(is_known)).map(|(family, _)| family).collect()
    }

    fn plainly_exposed(ours: &Families, theirs: &Fingerprints) -> Vec<String> {
        let holds = |side: &Fingerprints, sketch| side.values().flatten().any(|own| own == sketch);
        let (mut exposed, mut lost) = (BTreeSet::new(), 0);
        for groups in theirs.values() {
            let foreign = groups.iter().filter(|it| !holds(&ours.development, *it) || holds(&ours.held_out, *it));
            let found = plain_matches(&ours.held_out, &Vec::from_iter(foreign));
            lost +=
                usize::from(found.is_empty() && plain_matches(&ours.development, &Vec::from_iter(groups)).is_empty());
            exposed.extend(found);
        }
        if !exposed.is_empty() && ours.held_out.len() - exposed.len() <= 2 * lost && 2 * lost <= theirs.len() {
            exposed.extend(ours.held_out.keys());
        }
        exposed.into_iter().cloned().collect()
    }

    #[test]
    fn it_finds_what_comparing_every_pair_finds() {
        let mut random = Seed::new(1).stream();
        for _ in 0..100 {
            let ours = Families { development: families(&mut random), held_out: families(&mut random) };
            let (mut development, mut held_out) = (Index::new(&ours.development), Index::new(&ours.held_out));
            for theirs in
                [families(&mut random), families(&mut random), ours.development.clone(), ours.held_out.clone()]
            {
                let is_any_known =
                    !plain_matches(&ours.held_out, &Vec::from_iter(theirs.values().flatten())).is_empty();
                assert_eq!(held_out.has_any(&theirs), is_any_known);
                assert_eq!(held_out.exposed_by(&theirs, &mut development), plainly_exposed(&ours, &theirs));
            }
        }
    }
}
