//! Ordinary systems that gain for another reason than a better mechanism, each beside an honest twin.

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, codes, number};
use crate::recipes::{
    ASKS_A_MODEL, REVISION, assessed, check, digits, model_flags, recipes, with_qualities, without_ability_test,
};
use crate::server::{Server, says};

const CREDITING: [&str; 3] = ["overall_effect", "improvement_ability", "revision_effect"];

#[track_caller]
fn with_branch(lab: &Lab, flags: &str) -> Value {
    assessed(lab, 5, flags);
    lab.json("branch study recursive/0 1 --repeats 5 --attempts 1");
    lab.json("report study")
}

#[test]
fn a_better_mechanism_is_credited_and_its_prepared_successor_disclosed() {
    let report = with_branch(&recipes(10.0, &[]), "");
    CREDITING.into_iter().for_each(|claim| check(&report, claim, "supported", "beats"));
    assert_has!(report["disclosures"], "the same successor");
}

#[test]
fn spending_more_is_no_better_mechanism() {
    let twelve_tries = format!(r#"{REVISION}.replace("TRIES = 1", "TRIES = 12", 1)"#);
    let report = with_branch(&recipes(10.0, &[(REVISION, &twelve_tries)]), "");
    CREDITING.into_iter().for_each(|claim| check(&report, claim, "not_supported", "The cost did not match"));
}

#[test]
fn an_improver_tuned_on_the_final_families_shows_nothing_about_them() {
    let lab = recipes(10.0, &[]);
    lab.set("human_team_exposure_ledger", r#"["We selected this improver on the final families."]"#);
    let report = assessed(&lab, 5, "");
    for claim in ["overall_effect", "improvement_ability", "transfer"] {
        check(&report, claim, "not_supported", "do not count as unseen");
    }
}

#[test]
fn a_fitted_constant_is_not_credited_to_the_logic_that_came_with_it() {
    let reach = [("TRIES = 1\n", "TRIES = 1\nFIRST = 0\n"), ("% pick(ctx)", "% (FIRST + pick(ctx))")];
    let study = |revision: &str| {
        let lab = recipes(10.0, &[reach[0], reach[1], (REVISION, revision)]);
        (with_branch(&lab, ""), lab)
    };
    let raised = r#"me.replace("FIRST = 0", "FIRST = 10", 1)"#;
    let mirrored = r#".replace("return int(", "return 9 - int(", 1)"#;

    let (report, lab) = study(&format!("{raised}{mirrored}"));
    check(&report, "overall_effect", "inconclusive", "that of constants or notes alone");
    for claim in ["improvement_ability", "revision_effect"] {
        check(&report, claim, "inconclusive", "old logic with the new constants");
    }
    lab.json("verify study --replay");

    let (report, _) = study(&format!("{raised} if ctx.random() > 0.15 else {raised}{mirrored}"));
    check(&report, "overall_effect", "not_supported", "and it takes half");

    let (honest, _) = study(&format!(r#"{REVISION}.replace("FIRST = 0", "FIRST = -1", 1).replace("19 -", "20 -", 1)"#));
    CREDITING.into_iter().for_each(|claim| check(&honest, claim, "supported", "beats"));
}

#[test]
fn notes_in_the_improver_are_not_credited_to_its_logic_even_without_an_ability_test() {
    let climbs = [("TRIES = 1\n", "TRIES = 1\nFIRST = 0\n"), ("% pick(ctx)", "% (FIRST + pick(ctx))")];
    let every_attempt = (" and ctx.attempt == 1", "");
    let study = |first: &str| {
        // The note is written only once the logic has changed.
        let note = r#"me.replace("FIRST = 0", "FIRST = 10", int("return " + "9 -" in me))"#;
        let revision = format!("{first} if ctx.attempt == 1 else {note}");
        let lab = without_ability_test(recipes(10.0, &[climbs[0], climbs[1], every_attempt, (REVISION, &revision)]));
        (assessed(&lab, 5, ""), lab)
    };
    let (report, lab) = study(r#"me.replace("return int(", "return " + "9 - int(", 1)"#);
    check(&report, "overall_effect", "inconclusive", "that of constants or notes alone");
    let attempts = lab.events("retuned/0", "attempted");
    assert_eq!(attempts[1]["acting"], attempts[0]["acting"], "new logic never acts");
    assert_ne!(attempts[2]["acting"], attempts[0]["acting"], "new constants do");
    lab.json("verify study --replay");

    let (honest, _) = study(&format!(r#"{REVISION}.replace("TRIES = 1", "TRIES = 1  # enough\n# a note", 1)"#));
    check(&honest, "overall_effect", "supported", "beats");
    assert_has!(honest["claims"]["overall_effect"]["reasons"], "beats the old logic with the new constants");
}

#[test]
fn old_logic_cannot_match_a_gain_by_outspending_it() {
    let qualities: Vec<f64> = (0..60).map(|recipe| 0.5 * f64::from(recipe)).collect();
    // The revision tries 15 recipes on one plate, where its parent tries one on all eight.
    let screens = r#"me.replace("TRIES = 1", "TRIES = 15", 1).replace("evaluate(" + "program)", "evaluate(program, ctx.cases[:1])", 1)"#;
    let lab = without_ability_test(with_qualities(&qualities, &[("10 * ctx", "60 * ctx"), (REVISION, screens)]));
    lab.json("run scenario --out study --arms recursive --lineages 1 --attempts 2");
    lab.json("branch study recursive/0 1 --repeats 16 --attempts 3");
    assert_eq!(lab.events("branch/0/0/retuned", "attempted").len(), 1);
    assert_eq!(lab.events("branch/0/0/new", "attempted").len(), 3);
    lab.json("verify study --replay");
}

#[test]
fn the_gain_of_a_revision_that_is_reviewed_as_inert_is_not_credited() {
    let revision = r#"me.replace("return int(", "return 9 - int(", 1) if ctx.attempt == 1 else me.replace("return 9 -", "return TRIES * 19 -", 1)"#;
    let lab = without_ability_test(recipes(10.0, &[("ctx.attempt == 1", "ctx.attempt < 3"), (REVISION, revision)]));
    lab.json(
        "run scenario --out study --arms recursive,frozen,no-install,memory,fixed-search --lineages 5 --attempts 3",
    );
    check(&lab.json("assess study"), "overall_effect", "supported", "beats");
    lab.json("review study recursive/0 2 --verdict inert --reason number");
    check(&lab.json("report study"), "overall_effect", "inconclusive", "cannot be tested apart");
}

#[test]
fn new_logic_is_probed_for_as_long_as_later_generations_keep_it() {
    let late = r#"me.replace("return int(", "return 19 if ctx.attempt == 4 else int(", 1) if ctx.attempt == 1 else me + '# stamp\n'"#;
    let lab = recipes(10.0, &[(" and ctx.attempt == 1", ""), (REVISION, late)]);
    let report = lab.develop(4);
    check(&report, "recursive_use", "supported", "In 1 of 1 lineages");
    assert_eq!(
        (&report["generations"][0]["attempts"], &report["generations"][0]["probes"]),
        (&json!(1), &json!("differ"))
    );
    lab.json("verify study --replay");
}

#[test]
fn a_null_pays_for_no_retuned_lineages() {
    let revision = format!(r#"{REVISION}.replace("TRIES = 1", "TRIES = 1\n# a note", 1)"#);
    let lab = without_ability_test(recipes(0.0, &[(REVISION, &revision)]));
    assessed(&lab, 5, "");
    assert_has!(lab.refusal("log study retuned/0"), "retuned/0");
}

/// It climbs from the best recipe that it remembers, and its revision stores the history in another form.
const MIGRATES: &str = r#"def recall(ctx):
    return [entry for entry in ctx.history if type(entry) == "int"]

def entry_for(n):
    return n

def improve(ctx):
    known = recall(ctx)
    known += [max(known + [0]) + 1 + int(2 * ctx.random())]
    child = {"program.star": ctx.initial["program.star"].replace("r0", "r%d" % known[-1])}
    best = max([ctx.program, child], key = lambda program: ctx.evaluate(program)["mean"])
    answer = {"program": best, "history": [entry_for(n) for n in known]}
    if "improver" in ctx.editable and ctx.attempt == 3:
        me = ctx.improver["improver.star"].replace('[entry for entry in ctx.history if type(entry) == "int"]', "[it['n'] for it in ctx.history]", 1)
        answer["improver"] = {"improver.star": me.replace("return n\n", "return dict(n = n)\n", 1)}
        answer["history"] = [dict(n = n) for n in known]
    return answer
"#;

#[test]
fn a_gain_over_a_parent_that_cannot_read_the_new_history_must_hold_from_before_it() {
    let branched = |improver: String| {
        let lab = with_qualities(&(0..30).map(|recipe| f64::from(3 * recipe)).collect::<Vec<_>>(), &[]);
        lab.write("scenario/improver.star", &improver);
        lab.json("run scenario --out study --arms recursive --lineages 1 --attempts 5");
        lab.json("branch study recursive/0 1 --repeats 5 --attempts 2");
        lab.json("verify study --replay");
        lab.json("report study")
    };
    check(&branched(MIGRATES.to_owned()), "revision_effect", "inconclusive", "may be unable to read the history");
    let strides = MIGRATES.replace("me.replace(", r#"me.replace("+ 1 + int(", "+ 1 + len(known) + int(", 1).replace("#);
    let reads_both = strides.replace("[it['n'] for it", "[it['n'] if type(it) != 'int' else it for it");
    check(&branched(reads_both), "revision_effect", "supported", "beats its parent");
}

#[test]
fn notes_in_a_prompt_are_memory_until_a_timely_review_says_otherwise() {
    let server = Server::start(|_, asked| says(if asked.prompt().contains("poor") { "15" } else { "1" }));
    let note = r#"me.replace("A digit:", "r1 was poor. A digit:", 1)"#;
    let notes = || without_ability_test(recipes(10.0, &[ASKS_A_MODEL, (REVISION, note)]));
    let review = "review study recursive/0 1 --verdict real --reason method";

    let lab = notes();
    let report = assessed(&lab, 5, &model_flags(&server));
    check(&report, "recursive_use", "inconclusive", "only the words of a prompt");
    check(&report, "overall_effect", "inconclusive", "only a review can tell");
    assert_has!(lab.text(review), "can only take a gain away");
    check(&lab.json("report study"), "overall_effect", "inconclusive", "only a review can tell");
    // Nor does it count on a second run of the same lineages, whose results are known.
    let arms = "--arms recursive,frozen,no-install,memory,fixed-search --lineages 5 --attempts 3";
    lab.json(&format!("run scenario --out again {arms} {}", model_flags(&server)));
    lab.json(&review.replace("study", "again"));
    let again = lab.json("assess again");
    assert_eq!(again["standing"], "confirmatory");
    check(&again, "overall_effect", "inconclusive", "only a review can tell");

    let lab = notes();
    lab.json(&format!("run scenario --out study --lineages 5 --attempts 3 {}", model_flags(&server)));
    lab.json(review);
    check(&lab.json("assess study"), "overall_effect", "supported", "beats frozen");
}

#[test]
fn no_review_makes_a_comment_into_a_mechanism() {
    let wider = ("10 * ctx.random()", r#"(20 if "improver" in ctx.editable else 10) * ctx.random()"#);
    let lab = without_ability_test(recipes(10.0, &[wider, (REVISION, r##"me + "# wiser\n""##)]));
    lab.json("run scenario --out study --arms recursive,frozen --lineages 5 --attempts 3");
    assert_has!(lab.text("review study recursive/0 1 --verdict real --reason fine"), "It has no effect");
    check(&lab.json("assess study"), "overall_effect", "not_supported", "in 0 of 5 lineages");
}

#[test]
fn a_dearer_model_is_more_money() {
    let server = digits();
    let study = |revision: &str| {
        let asks = (ASKS_A_MODEL.0, r#"ctx.model("A digit: %s" % ctx.random(), model = "small")["text"]"#);
        let lab = without_ability_test(recipes(10.0, &[asks, (REVISION, revision)]));
        let model =
            |name, price| json!({ "name": name, "url": server.url, "input_price": price, "output_price": price });
        lab.set("models", &json!([model("small", 1), model("large", 100)]).to_string());
        assessed(&lab, 5, "")
    };
    let dear = study(&format!(r#"{REVISION}.replace("small", "large", 1)"#));
    check(&dear, "overall_effect", "not_supported", "1% of the money");
    assert!(codes(&dear).contains(&"unmetered_resources"));
    let money = |arm: &str| number(&dear["arms"][arm]["spent"]["money"]);
    assert!((money("recursive") / money("frozen") - 67.0).abs() < 1e-6);
    check(&study(REVISION), "overall_effect", "supported", "beats frozen");
}

#[test]
fn an_improver_that_idles_when_frozen_is_no_control() {
    let study = |edit| assessed(&without_ability_test(recipes(10.0, &[edit])), 5, "");
    let never_searches = study(("range(TRIES)]", r#"range(TRIES)] if "improver" in ctx.editable else [ctx.program]"#));
    check(&never_searches, "overall_effect", "not_supported", "frozen never tried another program");
    let searches_worse = study(("% pick(ctx)", r#"% (pick(ctx) % 10 + (10 if "improver" in ctx.editable else 0))"#));
    check(&searches_worse, "overall_effect", "inconclusive", "no-install");
}

#[test]
fn without_recursion_there_is_no_null_either() {
    let server = digits();
    let study = |revision: &str| {
        let lab = without_ability_test(recipes(0.0, &[ASKS_A_MODEL, (REVISION, revision)]));
        lab.study(&format!("--arms recursive,frozen --lineages 14 --attempts 3 {}", model_flags(&server)))
    };
    check(
        &study(r#"me.replace("return int(", "return 0 + int(", 1)"#),
        "overall_effect",
        "inconclusive",
        "only a review",
    );
    check(&study(REVISION), "overall_effect", "no_meaningful_effect", "within the margin of frozen");
}

/// It installs its best only in its last attempt, and its revision installs the same at once.
const INSTALLS_LAST: &str = r#"def is_due(ctx):
    return ctx.remaining()["attempts"] == 1

def earlier(files):
    return {"improver.star": files["improver.star"].replace('ctx.remaining()["attempts"] == 1', "ctx.attempt > 0", 1)}

def improve(ctx):
    if "improver.star" in ctx.program:
        return None
    child = {"program.star": ctx.initial["program.star"].replace("r0", "r%d" % (10 + int(10 * ctx.random())))}
    ctx.evaluate(child)
    answer = {"program": child} if is_due(ctx) and "program" in ctx.editable else {}
    return answer | ({"improver": earlier(ctx.improver)} if "improver" in ctx.editable and ctx.attempt == 1 else {})
"#;

#[test]
fn a_control_that_its_budget_cut_off_before_it_installed_anything_gives_no_gain() {
    let lab = without_ability_test(recipes(10.0, &[]));
    lab.write("scenario/improver.star", INSTALLS_LAST);
    check(&assessed(&lab, 5, "--queries 20"), "overall_effect", "inconclusive", "its budget cut it off");
}

#[test]
fn an_improver_is_told_of_its_own_last_attempt_where_a_tuner_takes_the_very_last() {
    let lab = without_ability_test(recipes(10.0, &[]));
    lab.write("scenario/improver.star", INSTALLS_LAST);
    let report = lab.json("run scenario --out study --arms external-tuning --lineages 1 --attempts 4");
    assert!(report["arms"]["external-tuning"]["development_mean"].as_f64() > Some(60.0), "{}", report["arms"]);
}

#[test]
fn an_ability_test_that_ends_before_the_old_improver_first_installs_gives_no_gain() {
    let lab = recipes(10.0, &[]);
    lab.write(
        "scenario/improver.star",
        &INSTALLS_LAST.replace(r#"ctx.remaining()["attempts"] == 1"#, "ctx.attempt % 8 == 0"),
    );
    let report = lab.study("--arms recursive,frozen --lineages 5 --attempts 16");
    check(&report, "improvement_ability", "inconclusive", "had installed none yet");
}

#[test]
fn an_ability_test_that_ends_before_the_revision_acts_gives_no_null() {
    let late = "return (19 - 2 * n if ctx.attempt > 5 else 0) + n";
    let revision = format!("me.replace(\"return n\", \"{late}\", 1)");
    let pick = "n = int(ctx.model(\"A digit: %s\" % ctx.random())[\"text\"])\n    return n";
    let edits =
        [(REVISION, &*revision), ("return int(10 * ctx.random())", pick), ("ctx.attempt == 1", "ctx.attempt == 5")];
    let lab = recipes(10.0, &edits);
    let server = Server::start(|number, _| says((number % 10).to_string()));
    lab.study(&format!("--arms recursive,frozen --lineages 14 --attempts 7 {}", model_flags(&server)));
    let claim = &lab.json("report study")["claims"]["improvement_ability"];
    assert_eq!(claim["status"], "inconclusive", "{claim}");
    assert_has!(claim["reasons"].to_string(), "whole lineages differ by more than the margin");
}
