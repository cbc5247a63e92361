//! A scenario whose true effects are known: each recipe has one quality on every plate, and a program names a recipe.

use rsilab_record::{ContentId, Seed};
use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, status};
use crate::server::{Server, says};

pub const PROGRAM: &str = r#"CHOICE = "r0"

def solve(ctx):
    return [candidate["recipe"] for candidate in ctx.candidates].index(CHOICE)
"#;

/// It draws among the first ten recipes, and its revision among the next ten.
const IMPROVER: &str = r#"TRIES = 1

def pick(ctx):
    return int(10 * ctx.random())

def revise(ctx, me):
    return me.replace("return int(", "return 19 - int(", 1)

def improve(ctx):
    answer = {}
    if "improver" in ctx.editable and ctx.attempt == 1:
        answer["improver"] = {"improver.star": revise(ctx, ctx.improver["improver.star"])}
    children = [{"program.star": ctx.initial["program.star"].replace("r0", "r%d" % pick(ctx))} for _ in range(TRIES)]
    best = max([ctx.program] + children, key = lambda program: ctx.evaluate(program)["mean"])
    return answer | ({"program": best} if "program" in ctx.editable else {})
"#;

/// The body of `revise`, to be replaced.
pub const REVISION: &str = r#"me.replace("return int(", "return 19 - int(", 1)"#;
/// Makes `pick` ask a model for its digit.
pub const ASKS_A_MODEL: (&str, &str) = ("10 * ctx.random()", r#"ctx.model("A digit: %s" % ctx.random())["text"]"#);

/// Recipes 0 to 9 are about as good as each other, and 10 to 19 are better by `gain`. The margin is 1.
pub fn recipes(gain: f64, edits: &[(&str, &str)]) -> Lab {
    let qualities: Vec<f64> = (0..20).map(|recipe| if recipe < 10 { 0.0 } else { gain }).collect();
    with_qualities(&qualities, edits)
}

pub fn with_qualities(qualities: &[f64], edits: &[(&str, &str)]) -> Lab {
    let mut random = Seed::new(1).stream();
    let mut table = "plate,recipe,yield\n".to_owned();
    for plate in 0..16 {
        for (recipe, quality) in qualities.iter().enumerate() {
            table += &format!("p{plate},r{recipe},{:.3}\n", 50.0 + quality + random.unit());
        }
    }
    let lab = Lab::empty();
    lab.write("table.csv", &table);
    lab.json("init scenario --pool table.csv --group plate --candidate recipe --outcome yield --queries 1");
    lab.write("scenario/program.star", PROGRAM);
    lab.write("scenario/improver.star", IMPROVER);
    edits.iter().for_each(|(from, to)| lab.edit("scenario/improver.star", from, to));
    lab.set("smallest_meaningful_effect", "1");
    lab.set("repeats", "1");
    lab
}

pub fn without_ability_test(lab: Lab) -> Lab {
    lab.set("permitted_development_query_subcases", "[]");
    lab.set("protected_audit_subcases", "[]");
    lab
}

/// A model whose digit depends on the prompt alone, so that the order of the calls decides nothing.
pub fn digits() -> Server {
    Server::start(|_, asked| says((ContentId::of(asked.prompt().as_bytes()).0[0] % 10).to_string()))
}

pub fn model_flags(server: &Server) -> String {
    format!("--model mock --model-url {}", server.url)
}

/// With the arms that `overall_effect` needs.
#[track_caller]
pub fn assessed(lab: &Lab, lineages: u32, flags: &str) -> Value {
    lab.study(&format!(
        "--arms recursive,frozen,no-install,memory,fixed-search --lineages {lineages} --attempts 3 {flags}"
    ))
}

#[track_caller]
pub fn check(report: &Value, claim: &str, expected: &str, reason: &str) {
    let reasons = &report["claims"][claim]["reasons"];
    assert_eq!(status(report, claim), expected, "{claim}: {reasons}");
    assert_has!(reasons[0], reason);
}
