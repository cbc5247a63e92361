use rsilab_record::{Random, Seed};
use rsilab_stats::{Contrast, Size, Spread, Status, contrast};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    name: String,
    differences: Vec<Vec<f64>>,
    margin: f64,
    alpha: f64,
    expected: Contrast,
}

/// The expected answers were computed with SciPy.
#[test]
fn matches_the_reference_answers() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("reference.json")).unwrap();
    assert_eq!(cases.len(), 29);
    let numbers = |c: Contrast| [Some(c.estimate), c.se, c.df, c.low, c.high, c.p, c.p_equivalence];
    for case in cases {
        let found = contrast(&case.differences, Some(case.margin), case.alpha).unwrap();
        assert_eq!(found.status, case.expected.status, "{}", case.name);
        for (found, expected) in numbers(found).into_iter().zip(numbers(case.expected)) {
            let close = found.zip(expected).map_or(found == expected, |(a, b)| (a - b).abs() < 1e-9);
            assert!(close, "{}: {found:?} against {expected:?}", case.name);
        }
    }
}

#[test]
fn refuses_what_is_no_table() {
    let tables = [
        vec![],
        vec![vec![]],
        vec![vec![1.0], vec![1.0, 2.0]],
        vec![vec![f64::NAN], vec![1.0]],
        vec![vec![f64::INFINITY]],
        vec![vec![1e300], vec![-1e300]],
    ];
    for table in tables {
        assert_eq!(contrast(&table, None, 0.05), None, "{table:?}");
    }
    assert_eq!(contrast(&[vec![1.0], vec![2.0]], None, 0.0), None);
}

#[test]
fn rounding_is_not_spread() {
    let table = [vec![0.1 + 0.2, 0.3], vec![0.3, 0.3], vec![0.7 - 0.4, 0.3]];
    let found = contrast(&table, Some(1.0), 0.05).unwrap();
    assert_eq!((found.p, found.status), (None, Status::Inconclusive));
    assert_eq!(Spread::of(&table).unwrap().size_for(1.0, 2, 0.05, 0.8), None);
}

#[test]
fn the_unit_does_not_matter() {
    let p =
        |unit: f64| contrast(&[vec![unit, 3.0 * unit], vec![2.0 * unit, 7.0 * unit]], None, 0.05).unwrap().p.unwrap();
    assert!((p(1e-100) - p(1.0)).abs() < 1e-12 && (p(1e100) - p(1.0)).abs() < 1e-12);
}

fn normal(random: &mut Random, variance: f64) -> f64 {
    (-2.0 * variance * (1.0 - random.unit()).ln()).sqrt() * (std::f64::consts::TAU * random.unit()).cos()
}

fn study(random: &mut Random, spread: Spread, size: Size, effect: f64) -> Vec<Vec<f64>> {
    let families: Vec<f64> = (0..size.families).map(|_| normal(random, spread.family)).collect();
    let row = |_| {
        let lineage = normal(random, spread.lineage);
        families.iter().map(|family| effect + lineage + family + normal(random, spread.cell)).collect()
    };
    (0..size.lineages).map(row).collect()
}

fn share_supported(spread: Spread, size: Size, effect: f64) -> f64 {
    const STUDIES: usize = 3000;
    let mut random = Seed::new(1).stream();
    let status = |_| contrast(&study(&mut random, spread, size, effect), None, 0.05).unwrap().status;
    (0..STUDIES).map(status).filter(|status| *status == Status::Supported).count() as f64 / STUDIES as f64
}

#[test]
fn the_recommended_size_reaches_its_power() {
    // Variances of lineage, family and cell; effect; families available; whether they suffice.
    let plans = [
        ([0.0, 0.0, 1.0], 0.3, 12, true),
        ([1.0, 1.0, 1.0], 1.2, 12, true),
        ([1.0, 0.0, 0.2], 0.8, 1, true),
        ([0.1, 0.1, 4.0], 1.5, 3, true),
        ([0.2, 2.0, 1.0], 1.0, 4, false),
    ];
    for ([lineage, family, cell], effect, available, suffice) in plans {
        let spread = Spread { lineage, family, cell };
        let size = spread.size_for(effect, available, 0.05, 0.8).unwrap();
        assert_eq!(size.families == available, suffice, "{spread:?}: {size:?}");
        // Three standard errors of the simulation are 0.022.
        assert!(share_supported(spread, size, effect) > 0.778, "{spread:?}: {size:?}");
        let least = spread.detectable_effect(size.lineages, size.families, 0.05, 0.8).unwrap();
        assert!((share_supported(spread, size, least) - 0.8).abs() < 0.022, "{spread:?}: {size:?}");
        assert!(spread.detectable_effect(size.lineages - 1, size.families, 0.05, 0.8).unwrap() > effect);
    }
}

#[test]
fn no_effect_is_rarely_supported() {
    for [lineage, family] in [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]] {
        let share = share_supported(Spread { lineage, family, cell: 1.0 }, Size { lineages: 8, families: 12 }, 0.0);
        assert!(share < 0.034, "{share}");
    }
}

#[test]
fn recovers_the_variance_components() {
    let truth = Spread { lineage: 1.0, family: 4.0, cell: 0.25 };
    let table = study(&mut Seed::new(2).stream(), truth, Size { lineages: 400, families: 400 }, 3.0);
    let found = Spread::of(&table).unwrap();
    for ratio in [found.lineage / truth.lineage, found.family / truth.family, found.cell / truth.cell] {
        assert!((ratio - 1.0).abs() < 0.22, "{found:?}");
    }
    assert_eq!(Spread::of(&table[..1]), None);
    assert_eq!(truth.size_for(100.0, 30, 0.05, 0.8), Some(Size { lineages: 5, families: 30 }));
    assert_eq!(truth.size_for(0.0, 30, 0.05, 0.8), None);
}
