//! Checked-in bundles of today's engine replay, so that a change which breaks honest bundles is seen.

use rsilab_record::ENGINE_VERSION;
use serde_json::Value;

use crate::lab::{LINEAGE_QUERIES, Lab, TABLE, finish, repository};
use crate::server::{Server, says};

/// Replays the bundle of this name. If there is none, it is exported from the study that `run` makes.
fn replay(name: &str, run: impl FnOnce(&Lab)) -> Value {
    let lab = Lab::empty();
    let bundle = repository().join(format!("crates/rsilab/tests/fixtures/engine-{ENGINE_VERSION}/{name}"));
    if !bundle.exists() {
        run(&lab);
        std::fs::create_dir_all(bundle.parent().unwrap()).unwrap();
        finish(lab.command("export study --format bundle --out").arg(&bundle));
        panic!("{} was missing, and has been written; commit it", bundle.display());
    }
    let ran = finish(lab.command("verify --replay --json").arg(&bundle));
    assert_eq!(ran.code, Some(0), "if the engine was meant to change, raise its version: {}{}", ran.stdout, ran.stderr);
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["replay"].take()
}

#[test]
fn a_pool_with_every_arm_replays() {
    let replay = replay("pool", |lab| {
        lab.write("table.csv", TABLE);
        lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --queries 3");
        lab.set(LINEAGE_QUERIES, "400");
        let arms = "recursive,frozen,memory,fixed-search,reference,no-install,external-tuning";
        lab.study(&format!("--arms {arms} --lineages 1 --attempts 4"));
    });
    assert!(replay["chains"].as_u64().unwrap() >= 17, "{replay}");
}

#[test]
fn a_revised_improver_and_its_branch_replay() {
    let replay = replay("revision", |lab| {
        lab.init("scenario", TABLE);
        lab.study("--arms recursive,frozen --lineages 1 --attempts 4");
        lab.json("branch study recursive/0 1 --repeats 1 --attempts 2");
    });
    assert!(replay["chains"].as_u64().unwrap() >= 9, "{replay}");
}

#[test]
fn labs_replays() {
    let replay = replay("labs", |lab| {
        lab.json("init scenario --labs");
        lab.set("queries_per_case", "200");
        lab.set(LINEAGE_QUERIES, "20000");
        lab.study("--arms recursive,reference --lineages 1 --attempts 2");
    });
    assert!(replay["chains"].as_u64().unwrap() >= 7, "{replay}");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn python_that_asks_a_model_replays() {
    let replay = replay("model", |lab| {
        let items: String = (1..=4).map(|n| format!("q{n},{} plus {n} is?,{}\n", "one ".repeat(n), 2 * n)).collect();
        lab.write("items.csv", &format!("id,question,answer\n{items}"));
        lab.json("init scenario --answers items.csv --language python");
        let program = "def solve(ctx):\n    return ctx.model(ctx.case['features']['question'])['text']\n";
        lab.write("scenario/program.py", program);
        let improver = "def improve(ctx):
    mean = ctx.evaluate(ctx.program)['mean']
    return {'remember': [ctx.model(f'The mean is {mean}.')['text'], ctx.random()]}
";
        lab.write("scenario/improver.py", improver);
        let server = Server::start(|number, _| says((2 * (number % 4)).to_string()));
        lab.study(&format!("--arms frozen --lineages 1 --attempts 2 {}", server.flags()));
    });
    assert!(replay["replies_read_back"].as_u64().unwrap() >= 6, "{replay}");
}
