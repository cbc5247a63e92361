use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rsilab_record::fuzz;

use super::*;

/// With `time` at 2, `idle` at 0 and every other feature at 5.
fn value(text: &str) -> Result<f64, String> {
    let mut formula = Formula::compile(text)?;
    formula.set_lane(1, |feature| match feature {
        Feature::Time => 2.0,
        Feature::Idle => 0.0,
        _ => 5.0,
    });
    Ok(formula.evaluate()[1])
}

#[test]
fn a_formula_means_what_it_does_in_python() {
    for (text, expected) in [
        ("work_left - idle", 5.0),
        ("1 - time - 3", -4.0),
        ("12 / time / 3 + 1 * time", 4.0),
        ("-time ** 2", -4.0),
        ("time ** -1 + time ** 3 ** 2", 512.5),
        ("1e+1-.5E1 - 2e-1", 4.8),
        ("min(wait, time, 3) + max(1, time,) + abs(-1)", 5.0),
        ("math.sqrt(4) + pow(time, 3) + math.tanh(idle) + log(exp(idle))", 10.0),
        ("1 if idle else 2 if time > 1 else 3", 2.0),
        ("time / idle * idle if idle != 0 else 7", 7.0),
        ("(1 < time <= 2) + 2 * (1 < time < 2) + 4 * (wait >= 5) + 8 * (wait == time)", 5.0),
        ("( # first\n time\n + 1 )\n", 3.0),
        ("1 / idle", f64::INFINITY),
    ] {
        assert_eq!(value(text), Ok(expected), "{text}");
    }
}

#[test]
fn no_function_hides_a_nan() {
    for text in ["idle / idle", "max(sqrt(-1), 1)", "max(1, sqrt(-1))", "min(log(-1), 1)", "min(1, log(-1))"] {
        assert!(value(text).unwrap().is_nan(), "{text}");
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    for (text, cause) in [
        ("", "ends where it needs a number"),
        ("(time", "ends where it needs \")\""),
        ("time idle", "\"idle\" at character 6, where it needs an operator"),
        ("2time", "\"2time\" at character 1"),
        ("time ^ 2", "write a power with **"),
        ("time − 1", "\"−\" at character 6"),
        ("work_lft", "Did you mean \"work_left\"?"),
        ("nan", "no feature. There are time, work_left"),
        ("__import__('os')", "no function"),
        ("min(time)", "two or more"),
        ("abs(1, 2)", "one value"),
        ("1 if time", "needs \"else\""),
        (&"(".repeat(10_000), "more than 100 levels"),
        (&"-".repeat(10_000), "more than 100 levels"),
        (&"2**".repeat(5000), "more than 100 levels"),
        (&"1+".repeat(20_000), "longer than 20000"),
    ] {
        let message = value(text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(value(&("1+".repeat(5000) + "0")), Ok(5000.0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn brackets_around_any_text_that_compiles_change_nothing(
        text in "(time|idle|1e|2|\\.| if | else |max\\(|[-+*/<=(),é ]){0,12}"
    ) {
        if let Ok(plain) = value(&text) {
            prop_assert_eq!(value(&format!("({text})")).map(f64::to_bits), Ok(plain.to_bits()));
        }
    }
}

#[test]
fn a_mutated_formula_gets_a_short_fault_or_a_value_that_no_other_lane_moves() {
    let samples = [
        "work_left / (time + 1e-9) - 2.5 * idle ** -2",
        "min(wait, time, 3,) if 1 < time <= idle else math.sqrt(abs(-wait)) # Why.\n",
        "pow(time, .5) + tanh(log(exp(idle))) * (wait != 0)",
    ];
    fuzz::texts(&samples, &[" if ", " else ", "**", "-", "==", "max(", "e+", ".", "^", "²"], 1000, |text| {
        let mut formula = match Formula::compile(text) {
            Ok(formula) => formula,
            Err(fault) => {
                assert!(fault.len() < 1000 && !fault.contains(char::is_control), "{fault}");
                return false;
            }
        };
        assert!(formula.instructions.len() <= text.len());
        (0..LANES).for_each(|lane| formula.set_lane(lane, |feature| (lane + feature as usize) as f64));
        let crowded = formula.evaluate()[3];
        // Only a limit can keep a formula out of brackets.
        match Formula::compile(&format!("({text}\n)")) {
            Ok(mut alone) => {
                alone.set_lane(0, |feature| (3 + feature as usize) as f64);
                assert_eq!(alone.evaluate()[0].to_string(), crowded.to_string());
            }
            Err(fault) => assert!(fault.contains("levels deep") || fault.contains("longer than"), "{fault}"),
        }
        true
    });
}
