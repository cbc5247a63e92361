//! Slips of typing and pasting that are valid YAML, and would mean something else.

use serde_json::json;

use crate::fixture::*;

fn with_settings(settings: &str) -> Lab {
    let lab = Lab::with_pool();
    lab.edit("scientific_problem:\n", &format!("scientific_problem:\n  settings: {settings}\n"));
    lab
}

#[test]
fn a_setting_keeps_its_value_or_is_refused() {
    let settings = with_settings("{rate: .5, step: -.25, suffix: .py}").load().unwrap().plan.task.settings;
    assert_eq!(json!(settings), json!({"rate": 0.5, "step": -0.25, "suffix": ".py"}));
    for slip in ["{rate:0.5}", "{rate=0.5}", "{rate: 0,5}"] {
        assert_says(with_settings(slip).load(), &["a key without a value"]);
    }
}

#[test]
fn a_system_is_refused_for_what_a_word_processor_left_in_it() {
    let lab = Lab::with_pool();
    lab.edit("[recursive, ", "[./mine, recursive, ");
    let load = |text: &str| {
        lab.write("study/mine/system.yaml", text);
        lab.load()
    };
    for (text, cause) in [
        ("variables: {DEPTH: “3”}", "curly quotation marks"),
        ("run: sh search.sh\u{a0}3", "no-break space"),
        ("run: sh search.sh –depth 3", "long dash"),
        ("variables: {DEPTH: 3}\n---\nvariables: {RATE: 2}", "second document"),
    ] {
        assert_says(load(text), &["system.yaml:", cause]);
    }
    let plan = load("variables: {QUOTE: \"“3”\"}").unwrap().plan;
    assert_eq!(plan.arms.last().unwrap().variables["QUOTE"], "“3”");
    assert_says(
        Lab::with_pool().edit("outcome: yield", "outcome: “yield”").edit("outcome: yield", "outcome: “yield”").load(),
        &["curly"],
    );
}
