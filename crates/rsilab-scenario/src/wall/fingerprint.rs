//! Sketches by which the exposure ledger knows material again, whatever it is called.
//!
//! A pool group's sketch is, in order: keys that settle the matter if two sketches share one; keys that only make
//! two sketches worth comparing; and the [`Shape`] that the comparison reads. Sketches are stored, so a change to
//! anything here needs a new [`VERSION`].

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsilab_record::Material;

use super::questions;
use super::shape::Shape;
use super::values::{Outcomes, arrangements, hash, leading_place, mix};

pub const VERSION: u32 = 1;

const CONCLUSIVE: usize = 3;
const GAP_KEYS: usize = 12;
const KEYS: usize = CONCLUSIVE + GAP_KEYS + 4 + 6;
/// The evidence, in nats, below which two unrelated groups could agree.
const IDENTIFYING: f64 = 16.0;
/// What this many families of one table have in common is a trait of the design, such as the ranks 1 to n.
const COMMON: usize = 3;

/// For each family, one sketch of at most 64 numbers for each of its groups. The order within a sketch matters.
pub fn fingerprints(material: &Material) -> BTreeMap<String, Vec<Vec<u64>>> {
    let cases = material.cases();
    let sketches: Vec<Vec<u64>> = match material {
        Material::Pool(pool) => {
            let groups = Outcomes::of_pool(pool);
            let shapes: Vec<Vec<u64>> =
                groups.iter().map(|group| Shape::of(group).map_or(Vec::new(), Shape::pack)).collect();
            let mut families: HashMap<u64, BTreeSet<&str>> = HashMap::new();
            for ((group, shape), case) in groups.iter().zip(&shapes).zip(&cases) {
                for key in shape.first().copied().into_iter().chain([values_key(group)]) {
                    families.entry(key).or_default().insert(&case.family);
                }
            }
            let is_rare = |key: u64| families[&key].len() < COMMON;
            groups.iter().zip(shapes).map(|(group, shape)| sketch(group, shape, is_rare)).collect()
        }
        _ => questions::posed(material).into_iter().map(|(_, problem)| vec![hash(problem.as_bytes())]).collect(),
    };
    let mut by_family: BTreeMap<String, Vec<Vec<u64>>> = BTreeMap::new();
    cases
        .into_iter()
        .zip(sketches)
        .for_each(|(case, sketch)| by_family.entry(case.family.clone()).or_default().push(sketch));
    by_family
}

/// Whether two sketches are of one group. It is true only if they share an element, so a ledger can index by element.
pub fn same_material(a: &[u64], b: &[u64]) -> bool {
    let share = |count: usize| a.iter().take(count).any(|key| b.iter().take(count).any(|other| other == key));
    let shape = |sketch: &[u64]| Shape::unpack(sketch.get(KEYS..)?);
    share(CONCLUSIVE) || share(KEYS) && shape(a).zip(shape(b)).is_some_and(|(a, b)| a.matches(&b))
}

fn sketch(group: &Outcomes, shape: Vec<u64>, is_rare: impl Fn(u64) -> bool) -> Vec<u64> {
    let cells = group.cells.iter().fold(1, |key, cell| mix(mix(key, cell.0), cell.1.to_bits()));
    // With its name, even a constant group is known again without being taken for another.
    let named = mix(cells, hash(group.id.as_bytes()));
    let gaps = group.distinct.windows(2).map(|pair| ((pair[1] - pair[0]) / group.step).max(1.0).ln());
    let has_digits = gaps.sum::<f64>() >= IDENTIFYING;
    let mut sketch = vec![
        named,
        if has_digits || arrangements(&group.sorted) >= IDENTIFYING { cells } else { named },
        Some(values_key(group)).filter(|&key| has_digits && is_rare(key)).unwrap_or(named),
    ];
    if shape.first().is_some_and(|&key| is_rare(key)) {
        sketch.extend(gap_keys(group).into_iter().chain(moment_keys(group)).chain(leading_keys(group)));
        sketch.resize(KEYS, named);
        sketch.extend(shape);
    }
    sketch
}

fn values_key(group: &Outcomes) -> u64 {
    group.sorted.iter().fold(2, |key, value| mix(key, value.to_bits()))
}

/// Ratios of neighbouring gaps outlast any change of unit, and most of them outlast the loss of some candidates.
fn gap_keys(group: &Outcomes) -> Vec<u64> {
    let key = |four: &[f64]| {
        // The odd scale and offset keep simple fractions away from the edges of the bins.
        let bin = |gap: f64| (gap / (four[3] - four[0]) * 9973.0 + 0.37) as u64;
        let (left, right) = (bin(four[1] - four[0]), bin(four[3] - four[2]));
        // Equal gaps are what any grid gives.
        (left != right).then(|| mix(mix(3, left.min(right)), left.max(right)))
    };
    group.distinct.windows(4).filter_map(key).collect::<BTreeSet<_>>().into_iter().take(GAP_KEYS).collect()
}

/// Skew and flatness outlast rounding. Naming the four nearest bins makes close values share one.
fn moment_keys(group: &Outcomes) -> [u64; 4] {
    let (skew, flatness) = (group.moment(|z| z * z * z).abs().asinh() / 0.08, group.moment(f64::abs) / 0.02);
    let bin = |(a, b): (u64, u64)| mix(mix(mix(4, group.sorted.len() as u64), skew as u64 + a), flatness as u64 + b);
    [(0, 0), (0, 1), (1, 0), (1, 1)].map(bin)
}

/// The largest and smallest magnitudes, to two digits, outlast rounding and dropped candidates together.
fn leading_keys(group: &Outcomes) -> Vec<u64> {
    let place = leading_place(&group.distinct) / 10.0;
    let digits: BTreeSet<u64> = group.distinct.iter().map(|value| (value.abs() / place + 0.55) as u64).collect();
    let top: Vec<u64> = digits.iter().rev().take(3).copied().collect();
    let pairs = (0..top.len()).flat_map(|a| (0..a).map(move |b| (a, b))).map(|(a, b)| mix(mix(5, top[a]), top[b]));
    pairs.flat_map(|pair| digits.iter().take(2).map(move |&low| mix(pair, low))).collect()
}
