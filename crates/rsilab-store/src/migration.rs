//! Reads a plan of format 1 as one of today's. Its events need no change.
//!
//! Invariant: this happens in memory. A stored record is never rewritten, so its ids and its signature still hold, and
//! a migration that is stopped loses nothing.

use rsilab_record::{ArmRole, ArmSpec, CodeSpec, ContentId, Launch, RuntimeSpec, Start, Tuning};
use rsilab_systems::Preset;
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Map, Value, json};

/// The code that format 1 took from the binary, and did not name in its plans.
const STARLARK_SEARCH: &str = "1dba1d6d963f399a13394a5a6d4e0ffcee04694c1628be935c15860824520a26";
const PYTHON_SEARCH: &str = "a2bb68e6b0994e68b4ff1f2d5f528001211dd9ac29b39e10b723b42fcca00aa3";
const POOL_REFERENCE: [&str; 2] = [
    "c98dfde40be6da9f5e056e28d503c7d73e83239e4fe657d14de0afde4b742538",
    "f01b7e33ad6b9e5acffa0b4488ea4406865e956e2ca7e6e5f1aeddc4f16e0402",
];
const LABS_REFERENCE: [&str; 2] = [
    "543081a387b16d3b952dbcc6e30f63e0da774ee0560bc233ab580b7016262057",
    "b40cb67bcbf51b69fe302904ebb61a2398ece1e268c1983e882749e5aca1e4f6",
];

/// The keys of a format 1 plan that changed.
#[derive(Deserialize)]
struct OldPlan {
    task: Map<String, Value>,
    arms: Vec<String>,
    start: OldStart,
    outside: Option<OldOutside>,
    tuning: OldTuning,
    development: OldPartition,
    #[serde(rename = "final")]
    held_out: OldPartition,
    practice: Option<OldPractice>,
}

#[derive(Deserialize)]
struct OldStart {
    program: ContentId,
    improver: ContentId,
    history: ContentId,
    pinned: Vec<String>,
    shared: Vec<String>,
}

#[derive(Deserialize)]
struct OldOutside {
    python: String,
    packages: Vec<String>,
    program: Option<Launch>,
    improver: Option<Launch>,
}

#[derive(Deserialize)]
struct OldTuning {
    optimizer: ContentId,
    every: u64,
}

#[derive(Deserialize)]
struct OldPartition {
    material: ContentId,
    cases: Value,
}

#[derive(Deserialize)]
struct OldPractice {
    reserved: Vec<String>,
    needs_adapter: bool,
}

/// `is_starlark` says whether some code has a `.star` file, which is how format 1 chose a language.
pub fn migrate_plan(stored: Value, is_starlark: impl Fn(ContentId) -> bool) -> serde_json::Result<Value> {
    let old = OldPlan::deserialize(&stored)?;
    let code = |code, launch: fn(&OldOutside) -> &Option<Launch>| {
        let runtime = match old.outside.as_ref().filter(|_| !is_starlark(code)) {
            Some(outside) => launch(outside).clone().map_or(RuntimeSpec::Python, RuntimeSpec::Command),
            None => RuntimeSpec::Starlark,
        };
        CodeSpec { code, runtime }
    };
    let start = Start {
        program: code(old.start.program, |outside| &outside.program),
        improver: code(old.start.improver, |outside| &outside.improver),
        history: old.start.history,
    };
    let tuning = Tuning { optimizer: code(old.tuning.optimizer, |outside| &outside.improver), every: old.tuning.every };
    let judge = old.task.get("judge").and_then(Value::as_str).unwrap_or_default();
    let arms = old.arms.iter().map(|name| arm(name, &start, &tuning, judge)).collect::<Result<Vec<_>, _>>()?;

    let mut task = old.task.clone();
    task.insert("has_own_evaluator".to_owned(), json!(judge == "command"));
    task.insert("has_workspace".to_owned(), json!(old.practice.is_some()));
    let needs_adapter = old.practice.as_ref().is_some_and(|practice| practice.needs_adapter);
    let sandbox = old.outside.as_ref().map(
        |outside| json!({ "python": outside.python, "packages": outside.packages, "needs_adapter": needs_adapter }),
    );
    let reserved = old.practice.as_ref().map_or(&[][..], |practice| &practice.reserved);
    let changed = json!({
        "engine": 1,
        "task": task,
        "arms": arms,
        "checkpoints": if old.practice.is_some() { 1 } else { 4 },
        "start": start,
        "pinned": old.start.pinned,
        "shared": old.start.shared,
        "sandbox": sandbox,
        "development": { "dataset": old.development.material, "cases": old.development.cases, "reserved": reserved },
        "final": { "dataset": old.held_out.material, "cases": old.held_out.cases, "reserved": [] },
    });

    let mut plan = Map::deserialize(stored)?;
    plan.retain(|key, _| !["outside", "tuning", "practice"].contains(&key.as_str()));
    plan.extend(Map::deserialize(changed)?);
    // Today an unknown margin rules out only a null, which needs no entry here.
    if let Some(Value::Array(unknowns)) = plan.get_mut("unknowns") {
        unknowns.retain(|unknown| unknown["field"] != "analysis_plan.smallest_meaningful_effect");
    }
    Ok(plan.into())
}

/// Every arm gets the scenario's history, since format 1 stored no other.
fn arm(name: &str, start: &Start, tuning: &Tuning, judge: &str) -> serde_json::Result<ArmSpec> {
    let preset = Preset::named(name).ok_or_else(|| serde_json::Error::custom(format!("there is no arm {name:?}")))?;
    let known = |digits: &str, runtime| CodeSpec { code: ContentId::from_hex(digits).expect("it is an id"), runtime };
    let mut arm = preset.spec(start);
    match arm.role {
        ArmRole::FixedSearch if start.program.runtime == RuntimeSpec::Starlark => {
            arm.start.improver = known(STARLARK_SEARCH, RuntimeSpec::Starlark);
        }
        ArmRole::FixedSearch => arm.start.improver = known(PYTHON_SEARCH, RuntimeSpec::Python),
        ArmRole::Reference => {
            let [program, improver] = if judge == "labs" { LABS_REFERENCE } else { POOL_REFERENCE };
            arm.start.program = known(program, RuntimeSpec::Builtin);
            arm.start.improver = known(improver, RuntimeSpec::Builtin);
        }
        ArmRole::ExternalTuning => arm.tuning = Some(tuning.clone()),
        _ => {}
    }
    Ok(arm)
}
