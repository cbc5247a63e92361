//! Seeded mutations of an improver, lowered to a tree and compared with the original.

use rsilab_record::{Change, Code, Files, fuzz};

use crate::compare::compare;
use crate::starlark::sources;

const PATH: &str = "improver.star";
const IMPROVER: &str = r#"RATE, NAMES = 0.5, {"é": [1, 2][::-1]}

def pick(ctx, scores, floor = 0, *rest, **more):
    """Picks one."""
    best = (max(scores) + 1) * -2  # Not (the worst.
    for index, score in enumerate(scores):
        if not score: continue
        elif ctx.random() < RATE:
            best += (score) if index else 1
        else:
            break
    return max(best, floor, key = lambda x: x % 3)

def improve(ctx):
    scores = [r["score"] for r in ctx.evaluate(ctx.program)["results"] if r]
    unused = {k: f"{k}" for k in NAMES}
    ctx.log("done")
    return {"remember": [pick(ctx, scores, floor = 1)]}
"#;
#[rustfmt::skip]
const PIECES: [&str; 14] = [
    "    pass\n", "    return\n", "    if True:\n        x = 1\n", "    best = 3; x = best\n", "def improve(ctx): pass\n",
    "load(\"improver.star\", \"pick\")\n", "RATE = 2\n", "pick", "False", "None", "(1)", "(scores)", "# é (\n", "\\\n",
];

fn code(text: &str) -> Code {
    Code::from_texts(Files::from([(PATH.to_owned(), text.to_owned())]))
}

#[test]
fn a_mutated_improver_has_sound_spans_equals_itself_and_has_a_control_that_parses() {
    let original = sources(&code(IMPROVER)).unwrap();
    fuzz::texts(&[IMPROVER], &PIECES, 300, |text| {
        let mutant = sources(&code(text)).unwrap();
        let Some(tree) = mutant.trees.get(PATH) else { return false };
        for node in tree.walk() {
            assert!(text.get(node.start..node.end).is_some(), "{node:?}");
            assert!(node.children.iter().all(|child| node.start <= child.start && child.end <= node.end), "{node:?}");
        }
        let Ok(same) = compare(&mutant, &mutant) else { return false };
        assert!(same.change == Change::Cosmetic && same.changed.is_empty() && same.deleted.is_empty());
        for (old, new) in [(&original, &mutant), (&mutant, &original)] {
            let comparison = compare(old, new).unwrap();
            let lines = 1..=new.files[PATH].lines().count() as u32;
            assert!(comparison.changed.values().flatten().all(|line| lines.contains(line)));
            let control = &comparison.control[PATH];
            assert!(sources(&code(control)).unwrap().trees.contains_key(PATH), "{control}");
        }
        true
    });
}
