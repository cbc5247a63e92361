use std::fs;
use std::path::Path;

use rsilab_record::FindingCode::{GroupLeakage, InvalidFormat};
use rsilab_record::{ArmRole, ClaimName, RuntimeSpec};
use rsilab_scenario::*;
use rsilab_tasks::labs::LabsRequest;
use rsilab_tasks::leakage::leaks;
use rsilab_tasks::pool::PoolRequest;

use crate::fixture::*;

fn repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn the_published_schema_is_current() {
    let path = repository("schema/scenario.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, schema()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema(), "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn the_manual_names_every_key() {
    fn keys(schema: &serde_json::Value, found: &mut Vec<String>) {
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            found.push(key.clone());
            let item = &inner["anyOf"][0]["items"];
            for inner in [inner, &inner["anyOf"][0], item, &item["oneOf"][1]] {
                keys(inner, found);
            }
        }
    }
    let (manual, mut found) = (fs::read_to_string(repository("docs/scenario.md")).unwrap(), Vec::new());
    keys(&serde_json::from_str(&schema()).unwrap(), &mut found);
    assert!(found.len() > 50);
    found.retain(|key| !manual.contains(&format!("{key}`")));
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn what_init_writes_loads_passes_and_blocks_nothing() {
    let lab = Lab::with_pool();
    let Package { plan, artifacts, development, held_out, warnings, provenance, .. } = lab.load().unwrap();
    assert_eq!((plan.development.families().len(), plan.held_out.families().len()), (4, 4));
    assert_eq!((&plan.unknowns[..], &warnings[..], provenance.scenario_id.as_str()), (&[][..], &[][..], "study"));
    let code = plan.code().map(|code| code.code);
    for id in code.chain([plan.start.history, plan.development.dataset, plan.held_out.dataset]) {
        assert_eq!(artifacts[&id].id, id);
    }
    for (dataset, partition) in [(development, &plan.development), (held_out, &plan.held_out)] {
        assert!(dataset.cases().iter().map(|case| &case.id).eq(partition.cases.keys()));
    }
    let workspaces = plan.ability.unwrap().workspaces;
    let mut dealt: Vec<_> =
        workspaces.iter().flat_map(|workspace| workspace.query.iter().chain(&workspace.audit)).collect();
    dealt.sort();
    assert_eq!((workspaces.len(), dealt), (2, plan.held_out.cases.keys().collect()));
    let report = assert_finds(&lab.dir(), &[], &[]);
    assert!(report.runnable && report.blocked.is_empty());
    assert!(report.lines.last().unwrap().contains("certifies no execution or benefit"));
}

#[test]
fn labs_lengths_alternate() {
    let lab = Lab::new();
    let initialised = lab.init(LabsRequest).unwrap();
    let lengths = Vec::from_iter((33..=108).step_by(5));
    let ids = |skip| lengths.iter().skip(skip).step_by(2).map(|length| format!("N{length:03}")).collect::<Vec<_>>();
    assert_eq!((initialised.development, initialised.held_out), (ids(0), ids(1)));
    assert_eq!(lab.load().unwrap().plan.task.outcome, "merit_factor");
}

#[test]
fn related_groups_can_be_declared_one_family() {
    let package = package("t.csv", table(), PoolRequest { one_family: true, ..request() }).unwrap();
    assert_eq!((package.plan.development.cases.len(), package.plan.held_out.cases.len()), (16, 0));
    assert!(package.warnings[0].contains("one family") && package.plan.ability.is_none());
}

#[test]
fn init_overwrites_nothing_and_leaves_nothing_behind() {
    let lab = Lab::with_pool();
    let before = lab.yaml();
    assert_says(lab.init(LabsRequest), &["already exists"]);
    assert_eq!(lab.yaml(), before);

    let lab = Lab::new();
    fs::create_dir(lab.dir()).unwrap();
    let own = lab.write("study/improver.star", "mine");
    assert_says(lab.init(LabsRequest), &["improver.star", "in the way"]);
    assert_eq!((fs::read_dir(lab.dir()).unwrap().count(), fs::read_to_string(own).unwrap()), (1, "mine".into()));
}

#[test]
fn automatic_budgets_grow_with_the_attempts_and_typed_ones_do_not() {
    let lab = Lab::with_pool();
    let budget =
        |attempts| load(&lab.dir(), &Overrides { attempts: Some(attempts), ..Default::default() }).unwrap().plan.budget;
    assert_eq!((budget(200).queries, budget(200).steps), (2 * budget(100).queries, 2 * budget(100).steps));
    assert_eq!((budget(1).queries, budget(1).attempts), (budget(defaults::MIN_SHARES).queries, 1));
    lab.write("study/scenario.yaml", lab.yaml().replace("queries: auto", "queries: 777"));
    assert_eq!(budget(200).queries, 777);

    let arms = Some(names("frozen,recursive,frozen"));
    let plan = load(&lab.dir(), &Overrides { arms, seed: Some(9), ..Default::default() }).unwrap().plan;
    assert_eq!(arm_names(&plan), ["recursive", "frozen"]);
    assert_eq!(plan.held_out, lab.load().unwrap().plan.held_out);
    assert_says(load(&lab.dir(), &Overrides { seed: Some(u64::MAX), ..Default::default() }), &["--seed"]);
}

#[test]
fn the_start_may_have_shared_and_pinned_files_a_history_and_an_optimiser() {
    let lab = Lab::with_pool();
    for (name, text) in [("lib.star", "x = 1\n"), ("tune.star", "y = 2\n"), ("h.json", "[ {\"a\": 1.0} ]")] {
        lab.write(&format!("study/{name}"), text);
    }
    lab.edit("[program.star]", "[program.star, ./lib.star]").edit("[improver.star]", "[improver.star, lib.star]");
    lab.edit("pinned: []", "pinned: [lib.star]").edit("history: null", "history: h.json");
    lab.edit("optimizer: []", "optimizer: [tune.star]").edit("[recursive,", "[external-tuning,");
    let package = lab.load().unwrap();
    let plan = &package.plan;
    assert_eq!((&plan.shared, &plan.pinned), (&names("lib.star"), &names("lib.star")));
    assert_eq!(package.artifacts[&plan.start.history].bytes, br#"[{"a":1.0}]"#);
    let tuning = plan.arm_in_role(ArmRole::ExternalTuning).unwrap().tuning.as_ref().unwrap();
    assert_eq!(package.code(tuning.optimizer.code).text("tune.star"), Some("y = 2\n"));
}

#[test]
fn code_that_is_not_starlark_runs_outside_with_its_own_defaults() {
    let inside = Lab::with_pool().load().unwrap();
    assert_eq!((inside.plan.sandbox, inside.plan.limits.seconds_per_case), (None, 2.0));

    let (lab, mut python) = (Lab::new(), starter("py"));
    python.improver.insert("prompts/edit.txt".into(), "Edit it.".into());
    init(&lab.dir(), &LabsRequest, &|_| python.clone()).unwrap();
    let Package { plan, access, .. } = lab.load().unwrap();
    assert_eq!((plan.sandbox.clone(), access.python), (Some(Default::default()), None));
    assert_eq!((plan.lineages, plan.budget.attempts), (16, 24));
    assert_eq!((plan.limits.seconds_per_case, plan.limits.memory_megabytes), (10.0, 2048));

    for ignored in ["prompts/.swap", "prompts/__pycache__/a.pyc"] {
        lab.write(&format!("study/{ignored}"), [0xff]);
    }
    let package =
        lab.edit("prompts/edit.txt", "prompts").edit("python: null", "python: env/bin/python").load().unwrap();
    assert_eq!((package.plan, package.access.python), (plan, Some(lab.dir().join("env/bin/python"))));
    let overrides = Overrides { python: Some("/opt/other".into()), ..Default::default() };
    assert_eq!(load(&lab.dir(), &overrides).unwrap().access.python, overrides.python);
}

#[test]
fn a_launch_or_an_optimiser_makes_a_starlark_system_run_outside() {
    let lab = Lab::with_pool();
    lab.edit("  improver_hash:", "  runtime: {program: {build: make, run: ./solve}}\n  improver_hash:");
    let RuntimeSpec::Command(launch) = lab.load().unwrap().plan.start.program.runtime else { panic!("not launched") };
    assert_eq!((launch.build.as_deref(), launch.run.as_str()), (Some("make"), "./solve"));

    let lab = Lab::with_pool();
    lab.write("study/tune.py", "pass");
    lab.edit("optimizer: []", "optimizer: [tune.py]").edit("[recursive,", "[external-tuning,");
    assert!(lab.load().unwrap().plan.sandbox.is_some());
}

#[test]
fn unknown_blocks_claims_and_labels_leave_the_plan_alone() {
    let lab = Lab::with_pool();
    let before = lab.load().unwrap().plan;
    assert_eq!(
        lab.edit("credit: unknown", "credit: A. Chemist").edit("id: study", "id: other").load().unwrap().plan,
        before
    );
    lab.edit(&format!("effect: {}", before.analysis.margin.unwrap()), "effect: unknown")
        .edit("ledger: []", "ledger: unknown");
    let plan = lab.load().unwrap().plan;
    assert_eq!(plan.analysis.margin, None);
    let blocked: Vec<_> = plan.unknowns.iter().map(|unknown| &unknown.blocks[..]).collect();
    assert_eq!(
        blocked,
        [[ClaimName::ImprovementAbility, ClaimName::OverallEffect, ClaimName::Transfer, ClaimName::ExternalTuning]]
    );
    let report = assert_finds(&lab.dir(), &[], &[]);
    assert_eq!(report.blocked, plan.unknowns);
    assert!(report.lines.concat().contains("Only the verdict no_meaningful_effect is out of reach"));
}

#[test]
fn a_faulty_scenario_is_named_by_place_and_cause() {
    for (from, to, parts) in [
        (
            "queries_per_case:",
            "querys_per_case:",
            &["unknown key \"querys_per_case\"", "Did you mean `queries_per_case`"][..],
        ),
        (
            "schema_version: 1",
            "schema_version: 1\nalpha: 1",
            &["belongs at `analysis_plan.analysis_unit_and_uncertainty.alpha`"],
        ),
        ("schema_version: 1", "schema_version: 2", &["newer rsilab"]),
        ("direction: maximize", "direction: unknown", &["maximize or minimize"]),
        ("  seed: ", "  seed: 2\n    seed: ", &["appears twice"]),
        ("  lineages: auto", "  lineages: -8", &["whole number from 1"]),
        (" alpha: 0.05", " alpha: 0.2", &["uncertainty.alpha` is", "Write a number from 1e-6 to 0.1"]),
        ("replay_alpha: 0.01", "replay_alpha: 0.2", &["replay_alpha` is", "Write a number from 1e-6 to 0.1"]),
        ("rights: unknown", "rights: <licence>", &["placeholder"]),
        ("baseline_evidence: computed", "", &["`baseline_evidence` is missing"]),
        ("[recursive", "[recursiv", &["one of recursive, frozen"]),
        ("[program.star]", "[../table.csv]", &["leaves the scenario's folder"]),
        ("[program.star]", "[program.star, data.csv]", &["is the data"]),
        ("[program.star]", "[absent.star]", &["cannot be read"]),
        ("pinned: []", "pinned: [other.star]", &["not a file of the program"]),
        ("derivations: []", "derivations: [[s1, s99]]", &["no group or family \"s99\""]),
        ("families: [f", "families: [x", &["on neither list", "the data has no family \"x"]),
    ] {
        let lab = Lab::with_pool();
        let line = lab.yaml().lines().position(|line| line.contains(from)).unwrap() + 1;
        let message = assert_says(lab.edit(from, to).load(), parts);
        let at = |line: usize| message.contains(&format!("scenario.yaml:{line}:"));
        assert!(to.is_empty() || at(line) || to.contains('\n') && at(line + 1), "line {line} not in: {message}");
        assert!(!assert_finds(&lab.dir(), &[InvalidFormat], &[]).runnable);
    }
}

#[cfg(unix)]
#[test]
fn a_link_cannot_leave_the_folder() {
    let lab = Lab::with_pool();
    std::os::unix::fs::symlink(lab.write("outside.star", "x = 1"), lab.dir().join("link.star")).unwrap();
    assert_says(lab.edit("[program.star]", "[link.star]").load(), &["leaves the scenario's folder"]);
}

#[test]
fn one_pass_finds_faults_of_every_kind() {
    let lab = Lab::with_pool();
    let family = lab.load().unwrap().held_out.cases()[0].family.clone();
    lab.edit("    families: [", &format!("    families: [{family}, "));
    let package = lab.load().unwrap();
    assert!(leaks(&package.development, &package.held_out, &[])[0].cause.contains("on both sides"));
    lab.edit("unit:", "unti:").edit("direction: maximize", "direction: up").edit("[program.star]", "[absent.star]");
    assert_eq!(assert_finds(&lab.dir(), &[InvalidFormat, GroupLeakage], &[]).faults, 4);
}

#[test]
fn a_family_cannot_be_on_both_sides_of_a_workspace() {
    let lab = Lab::with_pool();
    let plan = lab.load().unwrap().plan;
    let workspace = &plan.ability.unwrap().workspaces[0];
    let [query, audit] =
        [&workspace.query[0], &workspace.audit[0]].map(|id| format!("- [{}]", plan.held_out.cases[id]));
    assert_says(lab.edit(&audit, &query).load(), &["in the workspaces twice"]);
}

#[test]
fn what_pasting_does_to_yaml_is_named() {
    let lab = Lab::with_pool();
    let yaml = lab.yaml();
    assert_says(lab.edit("schema_version: 1", "schema_version:\u{a0}1").load(), &["Line 4 has a no-break space"]);
    lab.write("study/scenario.yaml", format!("```yaml\n{yaml}```\n"));
    assert_says(lab.load(), &["scenario.yaml:1:", "code fence"]);
}

#[test]
fn documents_that_expand_or_nest_without_bound_are_refused() {
    let lab = Lab::new();
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    assert_says(
        check(&lab.write("a.yaml", format!("a0: &a0 [x]\n{}", levels.collect::<String>()))),
        &["aliases expand"],
    );
    let chain = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1));
    assert_says(check(&lab.write("b.yaml", format!("a0: &a0 [x]\n{}", chain.collect::<String>()))), &["nest"]);
    assert_says(check(&lab.write("c.yaml", "a: &a [*a]")), &["c.yaml:1:"]);
    for name in ["d.yaml", "d.json"] {
        assert_says(check(&lab.write(name, "[".repeat(20_000) + &"]".repeat(20_000))), &[name]);
    }
    assert_says(check(&lab.write("e.json", "")), &["empty"]);
    assert_says(check(&lab.dir()), &["no such file"]);
}
