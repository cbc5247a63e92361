use rsilab_record::{Random, Seed};
use rsilab_stats::Status::{Harm, Inconclusive, NoMeaningfulEffect, Supported};
use rsilab_stats::{HoldsFor, Size, Spread, Status, contrast, contrast_over_families, t_test_above};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    name: String,
    differences: Vec<Vec<f64>>,
    margin: f64,
    alpha: f64,
    expected: Student,
}

#[derive(Deserialize)]
struct Student {
    estimate: f64,
    se: Option<f64>,
    df: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    p: Option<f64>,
}

/// The expected answers are Student's alone, computed with SciPy. The bootstrap and the sign test can only widen them.
#[test]
fn matches_the_reference_answers() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("reference.json")).unwrap();
    assert_eq!(cases.len(), 29);
    let is_close = |a: Option<f64>, b: Option<f64>| a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() < 1e-9);
    let mut not_widened = 0;
    for Case { name, differences, margin, alpha, expected } in cases {
        let found = contrast(&differences, Some(margin), alpha).unwrap();
        assert!(is_close(Some(found.estimate), Some(expected.estimate)), "{name}");
        assert!(is_close(found.se, expected.se) && is_close(found.df, expected.df), "{name}");
        for (wide, narrow) in [(expected.low, found.low), (found.high, expected.high), (found.p, expected.p)] {
            assert!(wide > narrow || is_close(wide, narrow), "{name}: {found:?}");
        }
        not_widened += usize::from(is_close(found.low, expected.low) && is_close(found.high, expected.high));
    }
    assert!(not_widened >= 15, "{not_widened}");
}

/// Each lineage has the same difference on each of the families.
fn status(lineages: &[&[f64]], families: usize) -> Status {
    let table: Vec<Vec<f64>> = lineages.concat().into_iter().map(|difference| vec![difference; families]).collect();
    contrast(&table, Some(1.0), 0.05).unwrap().status
}

#[test]
fn few_lineages_speak_of_most_runs_and_give_no_null() {
    assert_eq!(status(&[&[3.0, 4.0, 5.0, 4.0, 3.0]], 6), Supported);
    assert_eq!(status(&[&[-3.0, -4.0, -5.0, -4.0, -3.0]], 6), Harm);
    assert_eq!(status(&[&[3.0, 4.0, 5.0, 4.0]], 6), Inconclusive);
    assert_eq!(status(&[&[4.0; 7], &[0.0]], 6), Supported);
    assert_eq!(status(&[&[4.0; 6], &[0.0; 2]], 6), Inconclusive, "a tie is no gain");
    assert_eq!(status(&[&[0.01; 7], &[-0.01; 6]], 6), Inconclusive);
    assert_eq!(status(&[&[0.01; 7], &[-0.01; 7]], 6), NoMeaningfulEffect);
    let holds_for = |lineages| contrast(&vec![vec![1.0]; lineages], None, 0.05).unwrap().holds_for;
    assert_eq!([13, 14].map(holds_for), [HoldsFor::MostRuns, HoldsFor::Mean]);
}

#[test]
fn the_interval_allows_for_skew() {
    // Student's t alone calls the first a gain and the second a null.
    assert_eq!(status(&[&[3.0; 15], &[-12.0]], 6), Inconclusive);
    assert_eq!(status(&[&[0.0; 15], &[4.0]], 6), Inconclusive);
    let one_family_collapses = vec![[vec![3.0; 15], vec![-12.0]].concat(); 16];
    assert_eq!(contrast(&one_family_collapses, None, 0.05).unwrap().status, Inconclusive);
}

#[test]
fn with_no_spread_the_families_are_counted() {
    assert_eq!([5, 4].map(|families| status(&[&[3.0; 5]], families)), [Supported, Inconclusive]);
    assert_eq!([5, 4].map(|families| status(&[&[0.0; 14]], families)), [NoMeaningfulEffect, Inconclusive]);
    assert_eq!(status(&[&[-3.0; 16]], 6), Harm);
    assert_eq!(status(&[&[1.0; 16]], 6), Supported, "the margin itself is meaningful");
    assert_eq!(status(&[&[3.0; 4]], 20), Inconclusive);
    assert_eq!(status(&[&[3.0; 5]], 1), Supported, "with one family, the lineages are all that there is to count");
}

#[test]
fn fixed_programs_are_compared_over_families() {
    let status = |gains: &[f64]| contrast_over_families(gains, Some(1.0), 0.05).unwrap().status;
    assert_eq!(status(&[3.0, 3.5, 4.0]), Supported);
    assert_eq!(status(&[0.1, 0.0, -0.1]), NoMeaningfulEffect);
    assert_eq!([status(&[3.0; 5]), status(&[3.0; 4]), status(&[3.0])], [Supported, Inconclusive, Inconclusive]);
}

#[test]
fn a_plain_t_test() {
    // With two degrees of freedom, t = √12 has a closed form.
    assert!((t_test_above(&[1.0, 2.0, 3.0], 0.0).unwrap() - (0.5 - (3.0_f64 / 14.0).sqrt())).abs() < 1e-9);
    assert_eq!([1.0, 2.0].map(|bound| t_test_above(&[2.0, 2.0], bound)), [Some(0.0), Some(1.0)]);
    assert_eq!(t_test_above(&[2.0], 0.0), None);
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
    assert_eq!((found.se, found.status), (None, Inconclusive));
    assert_eq!(Spread::of(&table).unwrap().size_for(1.0, 2, 0.05, 0.8), None);
}

#[test]
fn the_unit_does_not_matter() {
    let found = |unit: f64| {
        let table: Vec<Vec<f64>> = (0..16).map(|row| vec![unit * f64::from(row * row - 40)]).collect();
        let found = contrast(&table, None, 0.05).unwrap();
        [found.p.unwrap(), found.low.unwrap() / unit, found.high.unwrap() / unit]
    };
    for unit in [1e-100, 1e100] {
        assert!(found(unit).iter().zip(found(1.0)).all(|(a, b)| (a - b).abs() < 1e-9), "{unit}");
    }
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
    const STUDIES: usize = 1000;
    let mut random = Seed::new(1).stream();
    let status = |_| contrast(&study(&mut random, spread, size, effect), None, 0.05).unwrap().status;
    (0..STUDIES).map(status).filter(|status| *status == Supported).count() as f64 / STUDIES as f64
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
        // Three standard errors of the simulation are 0.04.
        assert!(share_supported(spread, size, effect) > 0.76, "{spread:?}: {size:?}");
        let least = spread.detectable_effect(size.lineages, size.families, 0.05, 0.8).unwrap();
        assert!((share_supported(spread, size, least) - 0.8).abs() < 0.04, "{spread:?}: {size:?}");
        let with_one_fewer = spread.detectable_effect(size.lineages - 1, size.families, 0.05, 0.8).unwrap();
        assert!(size.lineages == 14 || with_one_fewer > effect);
    }
}

#[test]
fn the_forecast_for_few_lineages_allows_for_the_sign_test() {
    let spread = Spread { lineage: 1.0, family: 0.0, cell: 0.2 };
    for lineages in [5, 7, 8] {
        let least = spread.detectable_effect(lineages, 12, 0.05, 0.8).unwrap();
        let share = share_supported(spread, Size { lineages, families: 12 }, least);
        assert!((0.76..0.92).contains(&share), "{lineages}: {share}");
    }
    assert_eq!(spread.detectable_effect(4, 12, 0.05, 0.8), None);
}

/// Each has a mean of zero, and in none do most runs gain.
const OUTCOMES: [fn(&mut Random) -> f64; 4] = [
    |random| normal(random, 1.0),
    |random| -(1.0 - random.unit()).ln() - 1.0,
    |random| if random.unit() < 0.2 { 4.0 } else { -1.0 },
    |random| if random.unit() < 0.5 { 1.0 } else { -1.0 },
];

#[test]
fn false_verdicts_are_rare_whatever_the_shape() {
    const STUDIES: usize = 600;
    let mut random = Seed::new(3).stream();
    for (shape, outcome) in OUTCOMES.iter().enumerate() {
        for lineages in [5, 8, 16] {
            // Turned round, most runs of a skewed outcome do gain, and only a verdict on the mean is false.
            for sign in if lineages < 14 { vec![1.0] } else { vec![1.0, -1.0] } {
                let mut share = |mean: f64, wrong: Status| {
                    let mut is_wrong = || {
                        let table: Vec<_> = (0..lineages).map(|_| vec![mean + sign * outcome(&mut random)]).collect();
                        contrast(&table, Some(1.5), 0.05).unwrap().status == wrong
                    };
                    (0..STUDIES).filter(|_| is_wrong()).count() as f64 / STUDIES as f64
                };
                let shares = [share(0.0, Supported), share(1.5, NoMeaningfulEffect)];
                // 5%, and two standard errors of the count.
                assert!(shares.iter().all(|share| *share < 0.068), "{shape}, {lineages}, {sign}: {shares:?}");
            }
        }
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
    assert_eq!(truth.size_for(100.0, 30, 0.05, 0.8), Some(Size { lineages: 14, families: 30 }));
    assert_eq!(truth.size_for(0.0, 30, 0.05, 0.8), None);
}
