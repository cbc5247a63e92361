//! The ledger knows a case after the edits that data sets usually get, and takes no other case for it.

use rsilab_record::Seed;
use rsilab_tasks::answers::AnswersRequest;
use rsilab_tasks::leakage::{is_same_data, ledger_fingerprints};
use rsilab_tasks::pool::PoolRequest;

use crate::fixture::*;

/// For each final family of the first, whether the second has it on either side.
fn recognised(before: &Lab, after: &Lab) -> Vec<bool> {
    let after = after.load().unwrap();
    let known: Vec<_> = [&after.development, &after.held_out].map(ledger_fingerprints).into();
    let is_known =
        |own: &Vec<u64>| known.iter().flat_map(|side| side.values().flatten()).any(|it| is_same_data(own, it));
    ledger_fingerprints(&before.load().unwrap().held_out).values().map(|own| own.iter().any(is_known)).collect()
}

#[test]
fn a_question_is_known_with_a_hint_added_and_not_by_its_template() {
    let questions = |first: usize, before: &str, after: &str| {
        let row =
            |n: usize| format!("q{n},{before}Is {} a multiple of {}?{after},yes\n", 7 * (first + n) + 900, first + n);
        let lab = Lab::new();
        let rows: String = (0..20).map(row).collect();
        lab.init(AnswersRequest {
            file: lab.write("items.csv", format!("id,question,answer\n{rows}")),
            ..Default::default()
        })
        .unwrap();
        lab
    };
    let plain = questions(0, "", "");
    assert_eq!(recognised(&plain, &questions(0, "Think first. ", " Answer in one word.")), [true; 10]);
    assert_eq!(recognised(&plain, &questions(20, "", "")), [false; 10]);
}

#[test]
fn a_family_is_known_however_its_rows_are_grouped() {
    let pool = |seed: u64, group: &str| {
        let mut random = Seed::new(seed).stream();
        let row = |n: u32| format!("g{},s{},{},{:.2}\n", n / 30, n / 10 % 3, n % 10, 100.0 * random.unit());
        let table = format!("plate,solvent,recipe,yield\n{}", (0..240).map(row).collect::<String>());
        let lab = Lab::new();
        let request = PoolRequest { family: Some("plate".into()), ..columns(group, "recipe", "yield") };
        lab.init_pool("table.csv", table, request).unwrap();
        lab
    };
    assert_eq!(recognised(&pool(1, "plate"), &pool(1, "plate,solvent")), [true; 4]);
    assert_eq!(recognised(&pool(1, "plate"), &pool(2, "plate,solvent")), [false; 4]);
}

#[test]
fn a_group_is_known_with_rows_added_and_not_by_its_names() {
    let rows = |seed: u64, recipes: std::ops::Range<u32>| -> String {
        let mut random = Seed::new(seed).stream();
        let cells = (0..12).flat_map(|plate| recipes.clone().map(move |recipe| (plate, recipe)));
        cells.map(|(plate, recipe)| format!("g{plate},{recipe},{:.1}\n", 100.0 * random.unit())).collect()
    };
    let pool = |rows: String| {
        let lab = Lab::new();
        lab.init_pool("table.csv", format!("plate,recipe,yield\n{rows}"), columns("plate", "recipe", "yield")).unwrap();
        lab
    };
    let first = pool(rows(1, 0..20));
    for added in [rows(2, 0..20), rows(2, 20..60)] {
        assert!(recognised(&first, &pool(rows(1, 0..20) + &added)).iter().all(|is_known| *is_known));
    }
    assert!(!recognised(&first, &pool(rows(2, 0..20))).contains(&true));
}
