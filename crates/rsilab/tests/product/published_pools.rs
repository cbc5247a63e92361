//! Studies on the published tables, which lie beside the repository and are never copied into it.

use std::collections::BTreeMap;

use crate::assert_has;
use crate::lab::{Lab, finish, number, repository, status, strings};
use crate::recipes::without_ability_test;

fn init(lab: &Lab, table: &str, options: &[&str]) {
    let file = repository().join(format!("../shared/pools/{table}.csv"));
    let ran = finish(lab.command("init scenario --pool").arg(file).args(options));
    assert_eq!(ran.code, Some(0), "{table}: {}", ran.stderr);
}

fn grouped<'a>(group: &'a str, family: &'a str, candidate: &'a str) -> Vec<&'a str> {
    vec!["--group", group, "--family", family, "--candidate", candidate, "--outcome", "yield"]
}

#[test]
#[ignore = "needs ../shared"]
fn every_table_can_be_developed_on() {
    let tables = [
        ("ni_borylation", grouped("electrophile_id", "product_inchi", "ligand_name,solvent_name"), true),
        ("deoxyfluorination", grouped("substrate_name", "substrate_name", "base_name,fluoride_name"), true),
        ("amidation", grouped("nucleophile_id", "nucleophile_id", "activator_name,base_name,solvent_name"), true),
        ("imidazole_arylation", grouped("electrophile_id,nucleophile_id", "electrophile_id", "ligand_name"), true),
        ("buchwald_hartwig", grouped("aryl_halide", "product_smiles", "ligand,base,additive"), true),
        ("oboe_classifiers", vec!["--wide", "--minimize"], true),
        (
            "suzuki",
            vec![
                "--group",
                "electrophile_smiles,nucleophile_smiles",
                "--one-family",
                "--candidate",
                "ligand_smiles,base_smiles,solvent_smiles",
                "--outcome",
                "yield",
            ],
            false,
        ),
        ("crossed_barrel", vec!["--candidate", "n,theta,r,t", "--outcome", "toughness"], false),
        ("perovskite", vec!["--candidate", "CsPbI,FAPbI,MAPbI", "--outcome", "Instability index", "--minimize"], false),
        ("oer_plate_3496", vec!["--candidate", "1,2,3,4,5,6", "--outcome", "7", "--minimize"], false),
    ];
    for (table, options, has_final_families) in tables {
        let lab = Lab::empty();
        init(&lab, table, &options);
        lab.set("repeats", "1");
        let report = lab.study("--lineages 1 --attempts 2");
        assert!(
            report["arms"].as_object().unwrap().values().all(|arm| arm["failed_attempts"] == 0),
            "{table}: {}",
            lab.text("log study")
        );
        assert!(!report["findings"].to_string().contains("group_leakage"), "{table}");
        assert_eq!(status(&report, "transfer") != "not_tested", has_final_families, "{table}");
        if !has_final_families {
            assert_has!(report["claims"]["transfer"]["reasons"], "No family was held out");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn on_borylation_the_developed_program_beats_random_and_nears_the_best_five() {
    let lab = Lab::empty();
    init(&lab, "ni_borylation", &grouped("electrophile_id", "product_inchi", "ligand_name,solvent_name"));
    let lab = without_ability_test(lab);
    let report = lab.study("--arms recursive --lineages 8");

    let mut groups = BTreeMap::<String, (String, BTreeMap<String, f64>)>::new();
    for row in csv::Reader::from_path(lab.path("scenario/data.csv")).unwrap().records().map(Result::unwrap) {
        let group = groups.entry(row[1].to_owned()).or_insert_with(|| (row[8].to_owned(), BTreeMap::new()));
        group.1.insert(format!("{} {}", &row[4], &row[6]), row[9].parse().unwrap());
    }
    let development = strings(&report["groups"]["development"]);
    let mut conditions: Vec<&String> = groups[&development[0]].1.keys().collect();
    let total = |condition: &String| development.iter().map(|group| groups[group].1[condition]).sum::<f64>();
    conditions.sort_by(|a, b| total(b).total_cmp(&total(a)));

    let on_final = |score: &dyn Fn(&BTreeMap<String, f64>) -> f64| {
        let mut families = BTreeMap::<&String, Vec<f64>>::new();
        strings(&report["groups"]["final"])
            .iter()
            .for_each(|group| families.entry(&groups[group].0).or_default().push(score(&groups[group].1)));
        families.values().map(|scores| scores.iter().sum::<f64>() / scores.len() as f64).sum::<f64>()
            / families.len() as f64
    };
    let best_five =
        on_final(&|yields| conditions[..5].iter().map(|condition| yields[*condition]).fold(f64::MIN, f64::max));
    // The k-th lowest of n is the best of five draws in C(k - 1, 4) of C(n, 5) cases.
    let random = on_final(&|yields| {
        let mut sorted: Vec<f64> = yields.values().copied().collect();
        sorted.sort_by(f64::total_cmp);
        let choose = |n: usize, k: usize| (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product::<f64>();
        sorted.iter().enumerate().map(|(below, value)| value * choose(below, 4)).sum::<f64>() / choose(sorted.len(), 5)
    });
    let developed = number(&report["arms"]["recursive"]["final_mean"]);
    println!("developed {developed:.2}, best five {best_five:.2}, random {random:.2}");
    assert!(developed > random && developed > best_five - 2.0);
}
