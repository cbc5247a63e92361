//! Groups of a pool that are copies of each other, in whole or in part.
//!
//! Invariant: closeness alone does not make a copy. A pair must be closer than chance allows among this many pairs, and
//! far closer than either group is to its other neighbours, because honest groups are often strongly correlated.

use std::collections::{BTreeMap, HashMap};

use super::neighbours::{self, Pair};
use super::values::{Outcomes, arrangements, ascending, distinct, ln_factorial, misfit, smallest_gap};
use crate::leakage::Duplicate;
use crate::pool::Pool;

/// The odds that chance alone passes a test somewhere in a table.
const CHANCE: f64 = 1e-3;
const MIN_VALUES: usize = 4;
/// The largest misfit of a near copy: a correlation of 0.9975. Published reaction tables come as close as 0.13.
const NEAR: f64 = 0.07;
/// A group with more close neighbours than this belongs to a population, and is not a copy.
const NEIGHBOURS: usize = 6;

pub fn copies<'a>(pools: &[&'a Pool]) -> Vec<Duplicate<'a>> {
    let mut groups: Vec<Outcomes> = pools.iter().copied().flat_map(Outcomes::of_pool).collect();
    groups.retain(|group| group.distinct.len() >= MIN_VALUES);
    groups.sort_by_key(|group| group.id);
    groups.dedup_by(|a, b| a.id == b.id && a.cells == b.cells);
    if groups.len() < 2 {
        return Vec::new();
    }
    let comparison = Comparison::new(&groups);
    let overlapping = neighbours::overlapping(&groups);
    let mut views = [
        (View::Ranks, "their outcomes match up to scale and rounding, under other candidate names"),
        (View::Candidates, "their outcomes match up to scale, rounding or light noise"),
    ]
    .map(|(view, cause)| (view, cause, Distances::new(groups.len())));
    let mut equal = Vec::new();
    let mut points = Vec::new();
    // All of a pair's tests together, since a large table's groups do not stay in the cache.
    for pair in neighbours::alike(&groups) {
        for (view, _, distances) in &mut views {
            comparison
                .distance(pair, *view, &mut points)
                .into_iter()
                .for_each(|distance| distances.add(pair, distance));
        }
        equal.extend(comparison.equal(pair, &mut points).then_some(pair));
    }
    let mut found: BTreeMap<Pair, &str> = BTreeMap::new();
    for (view, cause, distances) in views {
        found.extend(comparison.near_copies(&distances, view).into_iter().map(|pair| (pair, cause)));
    }
    for &pair in &overlapping {
        if comparison.share_values(pair) {
            found.insert(pair, "they have more outcomes in common than chance allows");
        } else if comparison.partly_equal(pair) {
            found.insert(pair, "they record the same outcomes for many of the same candidates");
        }
        equal.extend(comparison.equal(pair, &mut points).then_some(pair));
    }
    found.extend(equal.into_iter().map(|pair| (pair, "they record the same outcomes for the same candidates")));
    found.into_iter().map(|((a, b), cause)| (groups[a as usize].id, groups[b as usize].id, cause)).collect()
}

/// How the outcomes of two groups are paired.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Candidates,
    Ranks,
}

/// How far apart the compared pairs are, in one view.
struct Distances {
    /// For each group, how many it was compared with, and the smallest distances in rising order.
    closest: Vec<(usize, [f64; NEIGHBOURS])>,
    suspects: Vec<(Pair, f64)>,
}

impl Distances {
    fn new(groups: usize) -> Self {
        Self { closest: vec![(0, [f64::INFINITY; NEIGHBOURS]); groups], suspects: Vec::new() }
    }

    fn add(&mut self, pair: Pair, distance: f64) {
        for index in [pair.0, pair.1] {
            let (count, smallest) = &mut self.closest[index as usize];
            *count += 1;
            let mut larger = distance;
            for kept in smallest {
                (*kept, larger) = (kept.min(larger), kept.max(larger));
            }
        }
        self.suspects.extend((distance <= NEAR).then_some((pair, distance)));
    }

    /// A group's distance from its neighbours.
    fn usual(&self, index: u32) -> f64 {
        match &self.closest[index as usize] {
            (0 | 1, _) => 1.0,
            (count, smallest) => smallest[(count / 2).min(NEIGHBOURS - 1)],
        }
    }
}

struct Comparison<'a> {
    groups: &'a [Outcomes<'a>],
    /// How many groups hold each value.
    holders: HashMap<u32, u32>,
    /// The finest difference between any two outcomes.
    resolution: f64,
    /// The evidence, in nats, that a pair must show.
    needed: f64,
}

impl<'a> Comparison<'a> {
    fn new(groups: &'a [Outcomes<'a>]) -> Self {
        let values = ascending(groups.iter().flat_map(|group| group.distinct.iter().copied()));
        let mut holders = HashMap::new();
        for same in values.chunk_by(|a, b| a.to_bits() == b.to_bits()) {
            *holders.entry((same[0] as f32).to_bits()).or_default() += same.len() as u32;
        }
        let pairs = (groups.len() * (groups.len() - 1) / 2) as f64;
        Self { groups, holders, resolution: smallest_gap(&distinct(&values)), needed: (pairs / CHANCE).ln() }
    }

    fn pair(&self, (a, b): Pair) -> (&Outcomes<'a>, &Outcomes<'a>) {
        (&self.groups[a as usize], &self.groups[b as usize])
    }

    /// Whether nine in ten shared candidates have the same outcome, to the coarser group's last decimal.
    fn equal(&self, pair: Pair, points: &mut Vec<(f64, f64)>) -> bool {
        let (a, b) = self.pair(pair);
        let fine = a.step.min(b.step);
        let coarse = a.step.max(b.step);
        let tolerance = if coarse > 2.0 * fine { coarse * 0.500_001 } else { coarse * 0.01 };
        let allowed = a.cells.len().min(b.cells.len()) / 10;
        let mut unequal = 0;
        let mut cells = shared_cells(a, b);
        points.clear();
        while let Some((x, y)) = cells.next().filter(|_| unequal <= allowed) {
            if (x - y).abs() <= tolerance { points.push((x, y)) } else { unequal += 1 }
        }
        if unequal > allowed || 9 * unequal > points.len() {
            return false;
        }
        let agreed = ascending(points.iter().map(|point| if a.step == coarse { point.0 } else { point.1 }));
        let misses = ln_choose(points.len() + unequal, unequal);
        distinct(&agreed).len() > MIN_VALUES && arrangements(&agreed) - misses >= self.needed
    }

    /// Whether a third of the shared candidates have exactly the same outcome, though the others are far apart.
    /// Groups that are merely close would miss each other narrowly too.
    fn partly_equal(&self, pair: Pair) -> bool {
        let (a, b) = self.pair(pair);
        let (same, other): (Vec<_>, Vec<_>) = shared_cells(a, b).partition(|&(x, y)| x as f32 == y as f32);
        let misses = ascending(other.iter().map(|(x, y)| (x - y).abs()));
        let Some(narrow) = misses.get(misses.len() / 4).filter(|_| 2 * same.len() >= other.len()) else { return false };
        let agreed = distinct(&ascending(same.iter().map(|point| point.0)));
        let grid = smallest_gap(&agreed).min(misses[0]).max(a.step).max(b.step);
        let evidence = agreed.len() as f64 * (narrow / grid).ln() - ln_choose(agreed.len() + other.len(), other.len());
        agreed.len() >= 2 * MIN_VALUES && evidence >= self.needed
    }

    /// Whether a good part of one group's values turns up in the other, on any candidates.
    fn share_values(&self, pair: Pair) -> bool {
        let (a, b) = self.pair(pair);
        let (few, many) = if a.distinct.len() <= b.distinct.len() { (a, b) } else { (b, a) };
        let few = &few.distinct;
        let many = &many.distinct;
        // Values on a grid, such as k out of 37, meet often; the closest two show how fine the grid can be.
        let grid = smallest_gap(&distinct(&ascending(few.iter().chain(many).map(|&value| f64::from(value as f32)))));
        let mut shared = 0;
        let mut evidence = 0.0;
        for &value in few {
            let Ok(at) = many.binary_search_by(|other| (*other as f32).total_cmp(&(value as f32))) else { continue };
            let below = at.saturating_sub(2);
            let above = (at + 2).min(many.len() - 1);
            let by_density = grid * (above - below) as f64 / (many[above] - many[below]);
            let others = self.holders.get(&(value as f32).to_bits()).map_or(0, |holders| holders.saturating_sub(2));
            let by_habit = f64::from(others) / (self.groups.len() - 2).max(1) as f64;
            evidence -= (1.5 * by_density.max(by_habit)).min(1.0).ln();
            shared += 1;
        }
        4 * shared >= few.len() && evidence - ln_choose(few.len(), shared) >= self.needed
    }

    fn near_copies(&self, distances: &Distances, view: View) -> Vec<Pair> {
        let mut points = Vec::new();
        let is_copy = |&&(pair, distance): &&(Pair, f64)| {
            let usual = distances.usual(pair.0).min(distances.usual(pair.1));
            3.0 * distance <= usual && self.stands_out(pair, view, distance, usual, &mut points)
        };
        distances.suspects.iter().filter(is_copy).map(|(pair, _)| *pair).collect()
    }

    /// The pair's misfit, never less than rounding could explain. It leaves the paired outcomes in `points`.
    fn distance(&self, pair: Pair, view: View, points: &mut Vec<(f64, f64)>) -> Option<f64> {
        let (a, b) = self.pair(pair);
        points.clear();
        let distance = match view {
            View::Candidates => {
                points.extend(shared_cells(a, b));
                misfit(points)
            }
            View::Ranks if a.sorted.len() == b.sorted.len() => {
                let ascending = a.sorted.iter().copied().zip(b.sorted.iter().copied());
                points.extend(a.sorted.iter().copied().zip(b.sorted.iter().rev().copied()));
                let negated = misfit(points);
                points.extend(ascending);
                let count = a.sorted.len();
                let direct = misfit(&points[a.sorted.len()..]);
                points.drain(if direct <= negated { 0..count } else { count..2 * count });
                direct.min(negated)
            }
            View::Ranks => return None,
        };
        let rounding = |group: &Outcomes| group.step.max(self.resolution) / 12f64.sqrt() / group.deviation;
        (points.len() >= MIN_VALUES).then(|| distance.max(rounding(a)).max(rounding(b)).max(1e-6))
    }

    fn stands_out(&self, pair: Pair, view: View, distance: f64, usual: f64, points: &mut Vec<(f64, f64)>) -> bool {
        self.distance(pair, view, points);
        let values = |pick: fn(&(f64, f64)) -> f64| distinct(&ascending(points.iter().map(pick))).len();
        let freedom = values(|point| point.0).min(values(|point| point.1)).saturating_sub(2) as f64;
        // Any two sorted samples lie near a line, and differ from it in only a few independent ways.
        let (usual, freedom) = match view {
            View::Candidates => (usual, freedom),
            View::Ranks => (usual.min(1.0 / (points.len() as f64).sqrt()), freedom.min(7.0)),
        };
        let expected = (self.groups.len() * NEIGHBOURS) as f64 * (distance / usual).powf(freedom);
        // One or two shared spikes make any two groups look alike, so the rest must agree as well.
        let middle = ascending(points.iter().map(|point| point.0))[points.len() / 2];
        points.sort_by(|a, b| (a.0 - middle).abs().total_cmp(&(b.0 - middle).abs()));
        let bulk = &points[..points.len() - (points.len() / 10).max(1)];
        freedom >= 2.0 && expected <= CHANCE && misfit(bulk) <= 3.0 * NEAR
    }
}

fn shared_cells<'a>(a: &'a Outcomes, b: &'a Outcomes) -> impl Iterator<Item = (f64, f64)> + 'a {
    let a = &a.cells[..];
    let b = &b.cells[..];
    let mut i = 0;
    let mut j = 0;
    std::iter::from_fn(move || {
        while i < a.len() && j < b.len() {
            let x = a[i];
            let y = b[j];
            i += (x.0 <= y.0) as usize;
            j += (y.0 <= x.0) as usize;
            if x.0 == y.0 {
                return Some((x.1, y.1));
            }
        }
        None
    })
}

fn ln_choose(count: usize, chosen: usize) -> f64 {
    ln_factorial(count) - ln_factorial(chosen) - ln_factorial(count - chosen)
}
