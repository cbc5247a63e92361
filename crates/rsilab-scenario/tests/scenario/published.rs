//! Ten published tables, which are kept beside the repository.

use std::path::Path;

use rsilab_record::Seed;
use rsilab_scenario::*;
use rsilab_tasks::leakage::{fingerprints, is_same_data, leaks, leaks_in_start};
use rsilab_tasks::pool::PoolRequest;

use crate::fixture::*;
use crate::leakage::{COPIES, DISGUISES, Group, dataset, sketches};

fn file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../../shared/pools/{name}.csv"))
}

fn published(name: &str) -> (Initialised, Package) {
    let in_families = |family: &str, request| PoolRequest { family: Some(family.into()), ..request };
    let lowest = |request| PoolRequest { minimize: true, ..request };
    let request = match name {
        "ni_borylation" => {
            in_families("product_inchi", columns("electrophile_id", "ligand_name,solvent_name", "yield"))
        }
        "deoxyfluorination" => columns("substrate_name", "base_name,fluoride_name", "yield"),
        "amidation" => columns("nucleophile_id", "activator_name,base_name,solvent_name", "yield"),
        "imidazole_arylation" => {
            in_families("electrophile_id", columns("electrophile_id,nucleophile_id", "ligand_name", "yield"))
        }
        "buchwald_hartwig" => in_families("product_smiles", columns("aryl_halide", "ligand,base,additive", "yield")),
        "suzuki" => PoolRequest {
            one_family: true,
            ..columns("electrophile_smiles,nucleophile_smiles", "ligand_smiles,base_smiles,solvent_smiles", "yield")
        },
        "oboe_classifiers" => lowest(PoolRequest { wide: true, ..Default::default() }),
        "crossed_barrel" => columns("", "n,theta,r,t", "toughness"),
        "perovskite" => lowest(columns("", "CsPbI,FAPbI,MAPbI", "Instability index")),
        _ => lowest(columns("", "1,2,3,4,5,6", "7")),
    };
    let lab = Lab::new();
    (lab.init(PoolRequest { file: file(name), ..request }).unwrap(), lab.load().unwrap())
}

#[test]
#[ignore = "needs ../shared"]
fn the_tables_load_as_published() {
    for (name, groups, families, outcomes) in [
        ("ni_borylation", 33, 24, 1518),
        ("deoxyfluorination", 37, 37, 740),
        ("amidation", 10, 10, 960),
        ("imidazole_arylation", 64, 8, 1536),
        ("buchwald_hartwig", 15, 5, 4599 - 287),
        ("suzuki", 12, 1, 3696),
        ("crossed_barrel", 1, 1, 1800),
        ("perovskite", 1, 1, 139),
        ("oer_plate_3496", 1, 1, 2121),
    ] {
        let (initialised, package) = published(name);
        let sides = [&package.development, &package.held_out];
        let cells = sides.into_iter().flat_map(|side| &pool(side).groups).flat_map(|group| &group.cells);
        let found = (initialised.groups, initialised.families, cells.map(|cell| cell.1.len()).sum());
        assert_eq!(found, (groups, families, outcomes), "{name}");
        assert_eq!(leaks(sides[0], sides[1], &[]), [], "{name}");
        assert_eq!(package.warnings.len(), usize::from(families == 1), "{name}");
    }
}

fn groups(package: &Package) -> Vec<Group> {
    let all = [&package.development, &package.held_out].into_iter().flat_map(|side| &pool(side).groups);
    all.map(|group| group.cells.iter().map(|cell| (cell.0, cell.1[0])).collect()).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn no_duplicate_classifier_row_lies_across_the_split() {
    let (_, package) = published("oboe_classifiers");
    let rows = groups(&package);
    let (development, held_out) = rows.split_at(package.plan.development.cases.len());
    let equal = |a: &Group, b: &Group| a.iter().zip(b).filter(|(a, b)| (a.1 - b.1).abs() < 1e-6).count() == 219;
    let repeats =
        |side: &[Group]| (0..side.len()).filter(|&at| side[..at].iter().any(|above| equal(above, &side[at]))).count();
    assert_eq!((rows.len(), repeats(&rows)), (418, 10));
    assert_eq!(repeats(development) + repeats(held_out), 10);
}

/// Prints how many planted copies are found, and how many disguised groups are known again.
#[test]
#[ignore = "needs ../shared"]
fn copies_and_disguises_of_published_groups_are_found() {
    for name in ["ni_borylation", "deoxyfluorination", "amidation", "imidazole_arylation", "buchwald_hartwig"] {
        let (_, package) = published(name);
        let (near, far) = (fingerprints(&package.development), fingerprints(&package.held_out));
        assert!(!near.values().flatten().any(|a| far.values().flatten().any(|b| is_same_data(a, b))), "{name}");

        let (groups, mut random) = (groups(&package), Seed::new(1).stream());
        for (index, (kind, copy)) in COPIES.into_iter().enumerate() {
            let mut is_found = |group: &&Group| {
                let found = leaks(&dataset("d", &groups), &dataset("f", &[copy(group, &mut random)]), &[]);
                !found.is_empty()
            };
            let found = groups.iter().take(10).filter(&mut is_found).count();
            println!("{name}: copy, {kind}: {found} of 10");
            assert!(index > 0 || found >= 9);
        }
        let logarithms: Vec<Group> =
            groups.iter().map(|group| group.iter().map(|cell| (cell.0, (cell.1 + 50.0).ln())).collect()).collect();
        let pairs = sketches("a", &groups).into_iter().zip(sketches("b", &logarithms));
        let known = pairs.filter(|(a, b)| is_same_data(a, b)).count();
        println!("{name}: logarithm: {known} of {}", groups.len());
        // Small groups of whole numbers tie too often for an order to identify them.
        assert!(name != "ni_borylation" || 10 * known > 9 * groups.len());
        let table = std::fs::read_to_string(file(name)).unwrap();
        assert_eq!(leaks_in_start(&[("copy", &table)], &package.development, &package.held_out).len(), 1, "{name}");
        let own = serde_json::to_string(&package.development).unwrap();
        assert_eq!(leaks_in_start(&[("own", &own)], &package.development, &package.held_out), [], "{name}");
        for (index, (kind, disguise)) in DISGUISES.into_iter().enumerate() {
            let disguised: Vec<Group> = groups.iter().map(|group| disguise(group, &mut random)).collect();
            let pairs = sketches("a", &groups).into_iter().zip(sketches("b", &disguised));
            let known = pairs.filter(|(a, b)| is_same_data(a, b)).count();
            println!("{name}: disguise, {kind}: {known} of {}", groups.len());
            assert!(index > 0 || 4 * known >= 3 * groups.len());
        }
    }
}
