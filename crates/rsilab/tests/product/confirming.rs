//! The confirming run is named beforehand: other plans, `run --confirm`, second assessments and late admissions.

use std::time::Duration;

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, PROGRAM, TABLE, finish, list, status, strings};
use crate::resume::kill_until_it_finishes;
use crate::server::{Server, fails, says};
use crate::viewer::Viewer;

const SMALL: &str = "--arms recursive --lineages 1 --attempts 1";
/// Enough for a verdict on `transfer`.
const DECISIVE: &str = "--arms recursive --lineages 5 --attempts 2";
const ASKING_IMPROVER: &str =
    "def improve(ctx):\n    return {\"remember\": [ctx.model(\"attempt %d\" % ctx.attempt)]}\n";

fn run(lab: &Lab, study: &str, options: &str) -> Value {
    lab.json(&format!("run scenario --out {study} {SMALL} {options}"))
}

fn run_refusal(lab: &Lab, study: &str, options: &str) -> String {
    lab.refusal(&format!("run scenario --out {study} {SMALL} {options}"))
}

#[track_caller]
fn standing(lab: &Lab, line: &str) -> String {
    lab.json(line)["standing"].as_str().unwrap().to_owned()
}

fn copy(lab: &Lab, from: &str, to: &str) {
    lab.shell(&format!("cp -r {from} {to}"));
}

fn remove(lab: &Lab, folder: &str) {
    std::fs::remove_dir_all(lab.path(folder)).unwrap();
}

/// The refusal names both cures, and leaves the study and the ledger as they were.
#[track_caller]
fn assert_refused(lab: &Lab, study: &str) {
    let ledger = lab.read("home/exposure.jsonl");
    let refusal = lab.refusal(&format!("assess {study}"));
    assert_has!(refusal, "run --confirm");
    assert_has!(refusal, "assess --exploratory");
    assert_eq!(lab.read("home/exposure.jsonl"), ledger);
    let report = lab.json(&format!("report {study}"));
    assert_eq!((&report["standing"], &report["finished"]), (&"development".into(), &true.into()));
}

/// In every form of the report, and in a bundle that is read without the ledger.
#[track_caller]
fn assert_shown(lab: &Lab, words: &str) {
    lab.json("export study --format bundle --out bundle");
    lab.json("verify bundle");
    lab.json("report study --html page.html");
    let elsewhere = finish(lab.command("report bundle").env("RSILAB_HOME", lab.path("elsewhere"))).stdout;
    let served = Viewer::start(lab, "study").get("/");
    for text in
        [lab.text("report study"), lab.text("report study --markdown"), lab.read("page.html"), served, elsewhere]
    {
        assert_has!(text.split_whitespace().collect::<Vec<_>>().join(" "), words);
    }
    assert_eq!(lab.json("report bundle")["standing"], lab.json("report study")["standing"]);
}

/// A model that never says the same twice, and fails on the requests that `is_down` picks.
fn live_model(is_down: impl Fn(usize) -> bool + Send + Sync + 'static) -> Server {
    Server::start(move |number, _| if is_down(number) { fails(401, "no such key") } else { says(number.to_string()) })
}

fn lab_whose_program_asks() -> Lab {
    let lab = Lab::with_improver("def improve(ctx):\n    return {}\n");
    lab.write("scenario/program.star", "def solve(ctx):\n    return int(ctx.model(\"which?\")) % 14\n");
    lab.set("repeats", "1");
    lab
}

#[test]
fn a_run_that_was_picked_from_several_seeds_confirms_nothing() {
    let lab = Lab::new();
    run(&lab, "first", "--seed 1");
    assert_has!(lab.text(&format!("run scenario --out study {DECISIVE} --seed 2")), "would refuse");
    assert_refused(&lab, "study");
    assert_refused(&lab, "first");

    let report = lab.json("assess study --exploratory");
    assert_eq!((&report["standing"], status(&report, "transfer")), (&"exploratory".into(), "not_supported"));
    assert_eq!(list(&report["earlier_plans"]).iter().map(|plan| &plan["seed"]).collect::<Vec<_>>(), [1]);
    assert_shown(&lab, "1 earlier plan on these families");
    assert_eq!(standing(&lab, "assess first"), "exploratory");
}

#[test]
fn a_confirming_run_stands_whatever_was_developed_before() {
    let lab = Lab::new();
    run(&lab, "first", "--seed 1");
    run(&lab, "second", "--seed 2");
    let report = lab.json(&format!("run scenario --out study {DECISIVE} --confirm"));
    assert_eq!((&report["standing"], &report["confirming"]), (&"confirmatory".into(), &true.into()));
    assert_has!(report["claims"]["transfer"]["reasons"], "On 6 unexposed families");
    assert_shown(&lab, "2 earlier plans on these families");
    assert_eq!(lab.json(&format!("run scenario --out study {DECISIVE} --confirm")), report);

    lab.json("export study --format bundle --withhold --out withheld");
    lab.json("verify withheld");
    assert_eq!(lab.json("report withheld")["confirming"], true);
}

#[test]
fn pilots_idle_plans_equal_reruns_and_other_data_do_not_count() {
    let lab = Lab::new();
    lab.json("check scenario");
    run(&lab, "locked", "--seed 2 --lock-only");
    run(&lab, "rerun", "");
    let rows = (0..168).map(|row| format!("p{},{},{}\n", row / 14, row % 14, (row * row * 37 + row) % 1009));
    lab.init("unrelated", &format!("plate,dose,yield\n{}", rows.collect::<String>()));
    lab.json(&format!("run unrelated --out other {SMALL}"));
    assert_has!(lab.text(&format!("run scenario --out study {SMALL}")), "Next: rsilab assess study");
    let report = lab.json("assess study");
    assert_eq!((&report["standing"], list(&report["earlier_plans"]).len()), (&"confirmatory".into(), 0));
}

#[test]
fn a_plan_on_renamed_reordered_or_fewer_families_counts() {
    let lab = Lab::new();
    let development = strings(&run(&lab, "study", "")["families"]["development"]);
    let (header, rows) = TABLE.split_once('\n').unwrap();
    let kept =
        rows.lines().rev().filter(|row| development[..4].iter().any(|plate| row.starts_with(&format!("{plate},"))));
    lab.init("disguised", &kept.fold(format!("{header}\n"), |table, row| table + "new-" + row + "\n"));
    lab.json(&format!("run disguised --out other {SMALL}"));
    assert_refused(&lab, "study");
}

#[test]
fn a_plan_in_a_ledger_of_version_1_counts() {
    let lab = Lab::new();
    lab.json("check scenario");
    lab.edit("home/exposure.jsonl", "\"version\":2", "\"version\":1");
    lab.edit("home/exposure.jsonl", ",\"pilot\":true", "");
    run(&lab, "study", "");
    assert_refused(&lab, "study");
}

#[test]
fn copies_of_one_plan_count_if_their_hashes_differ() {
    for (server, is_shopping) in [(live_model(|_| false), true), (Server::start(|_, _| says("the same")), false)] {
        let lab = Lab::with_improver(ASKING_IMPROVER);
        run(&lab, "study", &format!("{} --lock-only", server.flags()));
        copy(&lab, "study", "copy");
        run(&lab, "study", &server.flags());
        run(&lab, "copy", &server.flags());
        if is_shopping {
            assert_refused(&lab, "study");
            assert_refused(&lab, "copy");
        } else {
            assert_eq!(standing(&lab, "assess study"), "confirmatory");
        }
    }
}

#[test]
fn an_abandoned_run_counts_once_it_has_shown_an_attempt_and_a_resumed_one_does_not() {
    for (failing, stopped, counts) in [(2, "abandoned", true), (1, "abandoned", false), (2, "study", false)] {
        let (lab, server) = (Lab::with_improver(ASKING_IMPROVER), live_model(move |number| number == failing));
        let line =
            |study| format!("run scenario --out {study} --arms frozen --lineages 1 --attempts 2 {}", server.flags());
        lab.refusal(&line(stopped));
        lab.json(&line("study"));
        if counts {
            assert_refused(&lab, "study");
        } else {
            assert_eq!(standing(&lab, "assess study"), "confirmatory");
        }
    }
}

#[test]
fn final_families_get_one_confirming_plan_and_one_seed() {
    let lab = Lab::new();
    run(&lab, "earlier", "");
    assert_has!(run_refusal(&lab, "study", "--confirm --seed 1"), "cannot be used with");
    assert_has!(run_refusal(&lab, "earlier", "--confirm"), "locked without --confirm");
    let locked = run(&lab, "study", "--confirm --lock-only");
    assert_ne!(run(&Lab::new(), "study", "--confirm --lock-only")["seed"], locked["seed"]);
    remove(&lab, "study");
    assert_eq!(run(&lab, "study", "--confirm --lock-only"), locked);

    assert_has!(lab.refusal("run scenario --out second --lineages 2 --confirm"), "have a confirming plan already");
    assert!(!lab.path("second").exists());
    assert_refused(&lab, "earlier");

    lab.set("preregistration", "osf.io/abcde");
    let waiting = run(&lab, "study", "--confirm --wait-for-review");
    assert_eq!((&waiting["study"], &waiting["standing"]), (&locked["plan"], &"development".into()));
    let report = lab.json("assess study");
    assert_eq!(report["standing"], "confirmatory");
    assert_shown(&lab, "published at: osf.io/abcde");

    remove(&lab, "study");
    assert_eq!(run(&lab, "study", "--confirm"), report);
}

#[test]
fn a_confirming_run_can_be_killed_at_any_moment() {
    let lab = Lab::new();
    let line = "run scenario --out study --arms recursive --lineages 1 --attempts 4 --confirm";
    let delays = (0..).map(|round| Duration::from_millis(10).mul_f64(1.25_f64.powi(round)));
    kill_until_it_finishes(&lab, line, delays);
    let report = lab.json("report study");
    assert_eq!((&report["standing"], &report["confirming"]), (&"confirmatory".into(), &true.into()));
    assert!(list(&lab.json("exposure")).iter().all(|entry| entry["study"] == report["study"]));
}

#[test]
fn a_confirming_plan_with_a_live_model_gets_no_second_draw() {
    let (lab, server) = (Lab::with_improver(ASKING_IMPROVER), live_model(|_| false));
    let confirm = format!("{} --confirm --wait-for-review", server.flags());
    let seed = run(&lab, "study", &format!("{confirm} --lock-only"))["seed"].clone();
    copy(&lab, "study", "copy");
    run(&lab, "study", &confirm);
    for folder in ["copy", "new"] {
        assert_has!(run_refusal(&lab, folder, &confirm), "already run in another folder");
    }
    run(&lab, "new", &format!("{} --seed {seed}", server.flags()));
    assert_refused(&lab, "new");
    assert_eq!(standing(&lab, "assess study"), "confirmatory");
}

#[test]
fn a_run_that_cannot_confirm_is_refused_before_it_spends() {
    type Preparation = fn(&Lab);
    let cases: [(Preparation, &str); 4] = [
        (|lab| drop(lab.json("exposure record saw scenario --note all")), "every final family has been exposed"),
        (|lab| lab.set("human_team_exposure_ledger", "[a paper]"), "declares prior exposure"),
        (|lab| drop(lab.shell("mkdir -p home; echo cut >home/exposure.jsonl")), "the ledger is damaged"),
        (
            |lab| {
                remove(lab, "scenario");
                lab.init("scenario", &TABLE.lines().take(15).map(|row| format!("{row}\n")).collect::<String>());
            },
            "no final families",
        ),
    ];
    for (prepare, cause) in cases {
        let lab = Lab::new();
        prepare(&lab);
        assert_has!(run_refusal(&lab, "study", "--confirm"), cause);
        assert!(!lab.path("study").exists());
    }
}

#[test]
fn a_start_that_is_not_ready_leaves_the_final_families_closed() {
    let lab = Lab::new();
    lab.write(
        "scenario/program.star",
        &format!("{}\ndef solve(ctx):\n    return 1 // 0\n", PROGRAM.replace("solve", "unused")),
    );
    assert_has!(lab.refusal("run scenario --out study --arms frozen --lineages 1 --attempts 1 --confirm"), "not ready");
    assert_eq!(standing(&lab, "report study"), "development");
}

#[test]
fn a_second_assessment_replicates_only_if_its_hashes_do() {
    for (server, second) in [(live_model(|_| false), "exploratory"), (Server::start(|_, _| says("3")), "confirmatory")]
    {
        let lab = lab_whose_program_asks();
        run(&lab, "study", &server.flags());
        copy(&lab, "study", "copy");
        assert_eq!(standing(&lab, "assess study"), "confirmatory");
        assert_eq!(standing(&lab, "assess copy"), second);
        assert_eq!(standing(&lab, "report study"), "confirmatory");
        lab.json("verify copy");
    }
}

#[test]
fn an_abandoned_assessment_can_be_finished_and_not_replaced() {
    let (lab, server, down) = (lab_whose_program_asks(), live_model(|_| false), live_model(|number| number > 8));
    run(&lab, "study", &server.flags());
    copy(&lab, "study", "frozen");
    lab.refusal(&format!("assess study --jobs 1 --model-url {}", down.url));
    copy(&lab, "study", "opened");
    assert_has!(lab.json("assess frozen")["standing_reasons"], "no replication");
    assert_eq!(standing(&lab, &format!("assess study --model-url {}", server.url)), "confirmatory");
    assert_eq!(standing(&lab, &format!("assess opened --model-url {}", server.url)), "exploratory");
}

#[test]
fn a_late_admission_reaches_every_report_without_another_assessment() {
    let lab = Lab::new();
    let families = strings(&lab.study(DECISIVE)["families"]["final"]);
    lab.json(&format!("exposure record public scenario --family {} --note in-a-paper", families[0]));
    assert_has!(lab.json("report study")["claims"]["transfer"]["reasons"], "On 5 unexposed families");

    lab.json("exposure record saw scenario --note plotted-in-March");
    let report = lab.json("report study");
    assert_eq!((&report["standing"], status(&report, "transfer")), (&"exploratory".into(), "not_supported"));
    assert_shown(&lab, "plotted-in-March");
    lab.json("export study --format bundle --withhold --out withheld");
    assert_eq!(standing(&lab, "report withheld"), "exploratory");
    assert!(!lab.read("withheld/side-log.jsonl").contains("March"));

    lab.json(&format!("run scenario --out replication {DECISIVE}"));
    assert_eq!(lab.json("assess replication"), report);
    assert_eq!(lab.json("assess study"), report);
    remove(&lab, "home");
    assert_eq!(lab.json("report study"), report);
}

#[test]
fn what_came_after_the_results_is_listed_and_voids_only_later_studies() {
    let lab = Lab::new();
    lab.json(&format!("run scenario --out study {DECISIVE}"));
    let admit = "exposure record changed scenario --after study --note rewrote-the-prompt";
    assert_has!(lab.refusal(admit), "no assessment of study");
    let assessed = lab.json("assess study");
    lab.json(admit);
    let report = lab.json("report study");
    assert_eq!((&report["standing"], &report["claims"]), (&"confirmatory".into(), &assessed["claims"]));
    assert_shown(&lab, "rewrote-the-prompt");

    run(&lab, "next", "--seed 2");
    assert_has!(lab.json("assess next")["standing_reasons"], "informed a change");
    lab.json("exposure record saw scenario --after next --note read-the-table");
    assert_eq!(standing(&lab, "report study"), "confirmatory");
}

#[test]
fn only_the_ledger_that_saw_the_run_confirms_it() {
    let in_container = |lab: &Lab, line: &str| -> Value {
        let ran = finish(lab.command(&format!("{line} --json")).env("RSILAB_HOME", lab.path("container")));
        serde_json::from_str(&ran.stdout).unwrap()
    };
    let line = format!("run scenario --out study {SMALL}");
    let lab = Lab::new();
    lab.json(&line);
    copy(&lab, "study", "copy");
    in_container(&lab, &line);
    assert_has!(in_container(&lab, "assess study")["standing_reasons"], "lacks the entry");
    assert_eq!(standing(&lab, "assess copy"), "confirmatory");

    let lab = Lab::new();
    lab.json(&format!("{line} --lock-only"));
    in_container(&lab, &line);
    copy(&lab, "study", "copy");
    assert_has!(in_container(&lab, "assess study")["standing_reasons"], "lacks the entry");
    assert_has!(lab.json("assess copy")["standing_reasons"], "lacks the entry");
}
