//! The starters' `edits.py` must find the same evolve blocks as the runner, or it proposes edits that are refused.

use rsilab_ctx::outside_evolve_blocks;

use crate::lab::{Lab, TABLE};

const LINES: [&str; 6] = [
    "code\n",
    "# EVOLVE-BLOCK-START\n",
    "    // EVOLVE-BLOCK-END\r\n",
    "name = 'EVOLVE-BLOCK-START'\n",
    "name = \"EVOLVE-BLOCK-END\"\n",
    "# EVOLVE-BLOCK-OTHER \u{c}é\n",
];

/// Every text of up to four of those lines, with and without its last line break.
fn texts() -> Vec<String> {
    let mut all = vec![String::new()];
    let mut longest = all.clone();
    for _ in 0..4 {
        longest = longest.iter().flat_map(|text| LINES.map(|line| format!("{text}{line}"))).collect();
        all.extend(longest.iter().cloned());
        all.extend(longest.iter().map(|text| text.trim_end().to_owned()));
    }
    all
}

/// Compares each text in the history with what Rust found fixed in it. Then edits on each side of a lone START.
const IMPROVER: &str = r#"
import edits

def improve(ctx):
    cases = ctx.history[0]
    different = [text for text, fixed in cases if "".join(edits.fixed_parts(text)) != fixed]
    ctx.log(f"{len(cases)} texts, different: {different[:5]}")
    ctx.log(edits.apply({"f": "a = 1\n# EVOLVE-BLOCK-START\nb = 1\n"}, block("b = 1", "b = 2"))["f"])
    try:
        edits.apply({"f": "a = 1\n# EVOLVE-BLOCK-START\nb = 1\n"}, block("a = 1", "a = 2"))
    except edits.FailedEdit as failure:
        ctx.log(str(failure).split(":")[0])

def block(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"
"#;

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn python_and_rust_agree_on_what_is_fixed_even_where_a_block_never_ends() {
    let with_fixed_text = |text: String| (text.clone(), outside_evolve_blocks(&text).unwrap_or_default());
    let cases: Vec<(String, String)> = texts().into_iter().map(with_fixed_text).collect();

    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --language python");
    lab.write("scenario/improver.py", IMPROVER);
    lab.write("scenario/cases.json", &serde_json::to_string(&[&cases]).unwrap());
    lab.set("history", "cases.json");
    lab.set("repeats", "1");
    lab.develop(1);

    let agreed = format!("{} texts, different: []", cases.len());
    assert_eq!(lab.logged(), [&agreed, "a = 1\n# EVOLVE-BLOCK-START\nb = 2\n", "outside the evolve block"]);
}
