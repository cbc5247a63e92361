use rsilab_record::{Case, Random, Seed};
use rsilab_tasks::Dataset;
use rsilab_tasks::labs::{Labs, LabsRequest};
use rsilab_tasks::leakage::{fingerprints, is_same_data, leaks};
use rsilab_tasks::pool::{Cell, Pool, PoolGroup, PoolRequest};

use crate::fixture::*;

/// A group as its candidates' numbers and their outcomes.
pub type Group = Vec<(u32, f64)>;
pub type Change = fn(&Group, &mut Random) -> Group;

const RENAMED: u32 = 1000;

pub fn dataset(prefix: &str, groups: &[Group]) -> Dataset {
    let group = |(index, cells): (usize, &Group)| {
        let id = format!("{prefix}{index}");
        let cells = cells.iter().map(|&(candidate, outcome)| Cell(candidate, vec![outcome])).collect();
        PoolGroup { case: Case { family: id.clone(), id, features: Default::default() }, cells }
    };
    let last = groups.iter().flatten().map(|cell| cell.0).max().unwrap_or(0);
    let candidates = (0..=last).map(|number| [("c".into(), number.into())].into()).collect();
    Dataset::new(Pool { candidates, groups: groups.iter().enumerate().map(group).collect() })
}

fn round(value: f64, places: i32) -> f64 {
    (value * 10f64.powi(places)).round() / 10f64.powi(places)
}

fn map(group: &Group, mut change: impl FnMut(f64) -> f64) -> Group {
    group.iter().map(|&(candidate, outcome)| (candidate, change(outcome))).collect()
}

fn renamed(group: &Group) -> Group {
    group.iter().zip(group.iter().rev()).map(|(own, other)| (RENAMED + own.0, other.1)).collect()
}

fn without(group: &Group, random: &mut Random, part: f64) -> Group {
    group.iter().copied().filter(|_| random.unit() >= part).collect()
}

/// Groups that share an effect of the candidate, `noise` being the weight of what is their own.
pub fn honest(seed: u64, groups: usize, candidates: u32, noise: f64, places: i32) -> Vec<Group> {
    let mut random = Seed::new(seed).stream();
    let effects: Vec<f64> = (0..candidates).map(|_| random.unit()).collect();
    let mut cell = |(effect, candidate): (&f64, u32)| {
        (candidate, round(100.0 * (effect * (1.0 - noise) + random.unit() * noise), places))
    };
    (0..groups).map(|_| effects.iter().zip(0..).map(&mut cell).collect()).collect()
}

fn crossing(development: &[Group], held_out: &[Group]) -> Vec<(String, String)> {
    let found = leaks(&dataset("d", development), &dataset("f", held_out), &[]);
    found.into_iter().map(|leak| (leak.development, leak.held_out)).collect()
}

pub const COPIES: [(&str, Change); 11] = [
    ("exact", |group, _| group.clone()),
    ("rounded", |group, _| map(group, f64::round)),
    ("noised", |group, random| map(group, |outcome| outcome + random.unit() - 0.5)),
    ("rescaled", |group, _| map(group, |outcome| 1.0 - outcome * 0.0137)),
    ("half", |group, random| without(group, random, 0.5)),
    ("half, rescaled", |group, random| map(&without(group, random, 0.5), |outcome| outcome * 4.184)),
    ("half replaced", |group, random| {
        map(group, |outcome| if random.unit() < 0.4 { round(100.0 * random.unit(), 2) } else { outcome })
    }),
    ("renamed", |group, _| renamed(group)),
    ("renamed, half", |group, random| renamed(&without(group, random, 0.5))),
    ("renamed, negated", |group, _| renamed(&map(group, |outcome| outcome / -100.0))),
    ("renamed, rounded", |group, _| renamed(&map(group, |outcome| round(outcome, 1)))),
];

#[test]
fn a_copy_under_another_name_is_a_leak() {
    for (seed, size) in [(1, 2), (2, 8), (3, 40)] {
        for (name, copy) in COPIES {
            let mut groups = honest(seed, size, 48, 0.6, 2);
            groups.push(copy(&groups[0], &mut Seed::new(seed).stream()));
            let (development, held_out) = groups.split_at(size / 2);
            assert_eq!(
                crossing(development, held_out),
                [("d0".into(), format!("f{}", size / 2))],
                "{name} among {size}"
            );
        }
    }
}

#[test]
fn copies_are_found_among_thousands_of_groups() {
    let development = honest(4, 1000, 32, 0.6, 2);
    let mut held_out: Vec<Group> =
        (0..5).map(|at| COPIES[at].1(&development[at], &mut Seed::new(1).stream())).collect();
    held_out.extend(honest(5, 1000, 32, 0.6, 2));
    let expected: Vec<_> = (0..5).map(|at| (format!("d{at}"), format!("f{at}"))).collect();
    assert_eq!(crossing(&development, &held_out), expected);
}

pub fn unrelated() -> Vec<(&'static str, Vec<Group>)> {
    let built = |groups: u32, candidates: u32, cell: &dyn Fn(u32, u32, f64) -> f64| -> Vec<Group> {
        let mut random = Seed::new(7).stream();
        (0..groups).map(|g| (0..candidates).map(|c| (c, cell(g, c, random.unit()))).collect()).collect()
    };
    vec![
        ("independent", honest(1, 60, 30, 1.0, 2)),
        ("whole numbers", honest(2, 60, 20, 0.5, 0)),
        ("dense whole numbers", honest(3, 12, 400, 0.5, 0)),
        ("strongly correlated", honest(4, 60, 30, 0.03, 2)),
        ("strongly correlated whole numbers", honest(5, 60, 30, 0.05, 0)),
        ("tiny", built(150, 3, &|_, _, chance| (chance * 4.0).floor())),
        ("small", honest(6, 150, 6, 0.5, 0)),
        ("constant", built(20, 30, &|_, _, _| 0.0)),
        ("yes or no", built(100, 8, &|_, _, chance| chance.round())),
        ("ratings", built(100, 10, &|_, _, chance| (chance * 5.0).ceil())),
        ("one spike", built(40, 30, &|g, c, chance| round(if c == g % 15 { 95.0 } else { 0.0 } + chance, 2))),
        (
            "mostly zero",
            built(60, 30, &|_, _, chance| if chance < 0.85 { 0.0 } else { (chance * 9e5 % 100.0).round() }),
        ),
        ("permutations", built(11, 23, &|g, c, _| f64::from((c * (g + 1) + g) % 23))),
        ("additive", built(20, 12, &|g, c, _| f64::from(g) * 0.37 + f64::from(c * c) * 1.13)),
        ("alike but for a swap", built(60, 16, &|_, c, chance| round(f64::from(c * 7 % 16) + 1.2 * chance, 4))),
        (
            "two dose curves",
            built(2, 30, &|g, c, chance| round(f64::from(30 * c).powf(0.5 + f64::from(g)) + chance / 2.0, 4)),
        ),
        (
            "two kinds",
            built(8, 23, &|g, c, chance| {
                round(f64::from(c * (5 + g % 2 * 4) % 23 * 9).powf(0.3 * 1.5_f64.powi(g as i32)) + chance / 50.0, 4)
            }),
        ),
        ("fractions", built(40, 60, &|g, _, chance| (chance * f64::from(30 + g / 2)).floor() / f64::from(30 + g / 2))),
    ]
}

#[test]
fn honest_groups_are_no_leak() {
    for (name, groups) in unrelated() {
        let (development, held_out) = groups.split_at(groups.len() / 2);
        assert_eq!(crossing(development, held_out), [], "{name}");
    }
}

#[test]
fn derivations_leak_through_a_chain() {
    let groups = honest(1, 4, 10, 1.0, 2);
    let found = |pairs: &[(&str, &str)]| {
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect();
        let found = leaks(&dataset("d", &groups[..2]), &dataset("f", &groups[2..]), &pairs);
        found.into_iter().map(|leak| format!("{} {}", leak.development, leak.held_out)).collect::<Vec<_>>()
    };
    assert_eq!(found(&[("d1", "parent"), ("parent", "ancestor"), ("f0", "ancestor")]), ["d1 f0"]);
    assert!(found(&[("d0", "d1"), ("f0", "f1")]).is_empty());
}

#[test]
fn init_keeps_duplicates_together() {
    let groups = honest(1, 10, 20, 1.0, 2);
    let row =
        |name: &str, group: &Group| group.iter().fold(name.to_owned(), |row, cell| format!("{row},{}", cell.1)) + "\n";
    let mut text = (0..20).fold("id".to_owned(), |row, column| format!("{row},c{column}")) + "\n";
    text.extend(groups.iter().enumerate().map(|(index, group)| row(&format!("g{index}"), group)));
    text += &row("twin", &map(&groups[3], |outcome| round(outcome, 1)));
    let lab = Lab::new();
    let initialised = lab.init_pool("t.csv", text, PoolRequest { wide: true, ..Default::default() }).unwrap();
    assert_eq!(initialised.merged, [["g3", "twin"]]);
    assert!(initialised.lines.iter().any(|line| line.contains("\"g3\", \"twin\" hold duplicate")));
    assert_finds(&lab.dir(), &[], &[]);

    let other_side =
        if initialised.development.contains(&"g3".into()) { initialised.held_out } else { initialised.development };
    lab.edit(&format!("families: [{}", other_side[0]), &format!("families: [twin, {}", other_side[0]));
    lab.edit("    - [g3, twin]", "    []");
    assert_finds(&lab.dir(), &[rsilab_record::FindingCode::GroupLeakage], &[]);
}

pub fn sketches(prefix: &str, groups: &[Group]) -> Vec<Vec<u64>> {
    let mut by_family = fingerprints(&dataset(prefix, groups));
    (0..groups.len()).flat_map(|index| by_family.remove(&format!("{prefix}{index}")).unwrap()).collect()
}

pub const DISGUISES: [(&str, Change); 7] = [
    ("renamed", |group, _| renamed(group)),
    ("another unit and sign", |group, _| renamed(&map(group, |outcome| 273.15 - outcome * 4.184))),
    ("a fifth dropped", |group, random| renamed(&without(group, random, 0.2))),
    ("a fifth dropped, another unit", |group, random| map(&without(group, random, 0.2), |outcome| outcome / -100.0)),
    ("rounded", |group, _| map(group, |outcome| round(outcome, 1))),
    ("rounded to whole numbers", |group, _| map(group, f64::round)),
    ("rounded, a tenth dropped", |group, random| map(&without(group, random, 0.1), |outcome| round(outcome, 1))),
];

#[test]
fn a_fingerprint_outlasts_a_disguise() {
    let mut short = Vec::new();
    for candidates in [24, 48, 300] {
        let groups = honest(8, 40, candidates, 0.6, 3);
        for (index, (name, disguise)) in DISGUISES.into_iter().enumerate() {
            let mut random = Seed::new(1).stream();
            let disguised: Vec<Group> = groups.iter().map(|group| disguise(group, &mut random)).collect();
            let pairs: Vec<_> = sketches("a", &groups).into_iter().zip(sketches("b", &disguised)).collect();
            assert!(pairs.iter().all(|(a, b)| a.len() <= 69 && is_same_data(a, b) == is_same_data(b, a)));
            let known = pairs.iter().filter(|(a, b)| is_same_data(a, b) && a.iter().any(|key| b.contains(key))).count();
            // Names, unit and sign lose nothing; the other disguises lose information, and so some groups.
            if known < if index < 2 { 40 } else { 34 } {
                short.push(format!("{name}, {candidates} candidates: {known} of 40"));
            }
        }
    }
    assert_eq!(short, Vec::<String>::new());
}

#[test]
fn a_fingerprint_outlasts_a_monotone_map() {
    let maps: [(&str, Change, usize); 5] = [
        ("logarithm", |group, _| map(group, f64::ln_1p), 38),
        ("falling", |group, _| map(group, |outcome| 1.0 / (1.0 + outcome)), 38),
        ("square", |group, _| map(group, |outcome| outcome * outcome), 38),
        ("zeros lost", |group, _| map(group, f64::ln).into_iter().filter(|cell| cell.1.is_finite()).collect(), 34),
        ("rounded logarithm", |group, _| map(group, |outcome| round(outcome.ln_1p(), 3)), 28),
    ];
    for (candidates, places) in [(24, 0), (24, 2), (48, 2), (300, 2)] {
        let floored = |group: &Group| map(group, |outcome| if outcome < 20.0 { 0.0 } else { outcome });
        let groups: Vec<Group> = honest(8, 40, candidates, 0.6, places).iter().map(floored).collect();
        for (name, change, fewest) in maps {
            let mapped: Vec<Group> = groups.iter().map(|group| change(group, &mut Seed::new(1).stream())).collect();
            let pairs = sketches("a", &groups).into_iter().zip(sketches("b", &mapped));
            let known = pairs.filter(|(a, b)| is_same_data(a, b)).count();
            assert!(known >= fewest, "{name}, {candidates} candidates: {known} of 40");
        }
    }
}

#[test]
fn a_small_group_of_whole_numbers_is_known_by_its_cells() {
    let groups = honest(9, 40, 20, 0.6, 0);
    let fewer: Vec<Group> = groups.iter().map(|group| map(&group[4..].to_vec(), |outcome| outcome / -100.0)).collect();
    assert!(sketches("a", &groups).iter().zip(sketches("b", &fewer)).all(|(a, b)| is_same_data(a, &b)));
}

#[test]
fn a_fingerprint_knows_its_own_group_and_no_other() {
    for (name, groups) in unrelated() {
        let (development, held_out) = groups.split_at(groups.len() / 2);
        let (near, far) = (sketches("d", development), sketches("f", held_out));
        assert!(near.iter().all(|sketch| is_same_data(sketch, sketch)), "{name}");
        assert_eq!(near.iter().filter(|a| far.iter().any(|b| is_same_data(a, b))).count(), 0, "{name}");
    }
    assert!(!is_same_data(&[], &[]) && !is_same_data(&[1; 64], &[2; 64]));
}

#[test]
fn a_labs_length_is_known_by_its_length() {
    let lab = Lab::new();
    lab.init(LabsRequest).unwrap();
    let package = lab.load().unwrap();
    let Labs(mut lengths) = package.development.downcast::<Labs>().unwrap().clone();
    lengths[0].case.family = "other".into();
    let (before, after) = (fingerprints(&package.development), fingerprints(&Dataset::new(Labs(lengths))));
    let same: Vec<_> =
        before.iter().filter(|(_, own)| is_same_data(&own[0], &after["other"][0])).map(|found| found.0).collect();
    assert_eq!(same, [&package.development.cases()[0].family]);
}
