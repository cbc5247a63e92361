//! What saves time over many runs of the same Python, and that no result shows it.

use serde_json::Value;

use crate::lab::{Lab, TABLE, list, strings};

/// It logs the helper's value, and whether loading the helper compiled it.
const PROGRAM: &str = "import sys
compiled = []
sys.addaudithook(lambda event, _: event == 'compile' and compiled.append(1))
import helper
def solve(ctx):
    ctx.log([helper.VALUE, bool(compiled)])
    return 0
";
const IMPROVER: &str = "def improve(ctx):
    for value in VALUES:
        results = ctx.evaluate(ctx.program | {'helper.py': 'VALUE = ' + value}, trace=True)['results']
        ctx.log([results[0]['log'][0], results[-1]['log'][0]])
";

fn python_pool() -> Lab {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --language python");
    lab
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_file_is_compiled_once_unless_a_run_could_tell() {
    let lab = python_pool();
    lab.write("scenario/program.py", PROGRAM);
    lab.write("scenario/helper.py", "VALUE = 0");
    lab.set("scientific_program_ref", "[program.py, helper.py]");
    let values = "['1', '2', '[x for x in {8, 16, 0, 24}]', '3 is 3']";
    lab.write("scenario/improver.py", &IMPROVER.replace("VALUES", values));
    lab.develop(1);
    let [first, second, set, warned] = lab.logged().try_into().unwrap();
    assert_eq!([first, second], ["[[1,true],[1,false]]", "[[2,true],[2,false]]"]);
    let set: Value = serde_json::from_str(&set).unwrap();
    assert_eq!(set[0][0], set[1][0]);
    assert_eq!(warned, "[[true,true],[true,true]]");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn compiling_one_file_changes_neither_the_sets_nor_the_tracebacks_of_others() {
    let lab = python_pool();
    let program = "import traceback, sets
def solve(ctx):
    open('rewritten.py', 'w').write('def (')
    try:
        import rewritten
    except SyntaxError:
        ctx.log([sets.ORDERS, traceback.format_exc()])
    return 0
";
    let names = Vec::from_iter((0..80).map(|n| format!("'wba{n}', 'wce{n}', 'waf{n}', 'weg{n}'")));
    let orders = String::from_iter(names.iter().map(|names| format!("[x for x in {{{names}}}], ")));
    lab.write("scenario/program.py", program);
    lab.write("scenario/sets.py", &format!("ORDERS = [{orders}]"));
    lab.write("scenario/rewritten.py", &format!("NAMES = [{}]", names.join(", ")));
    lab.set("scientific_program_ref", "[program.py, sets.py, rewritten.py]");
    let improver = "def improve(ctx):
    results = ctx.evaluate(ctx.program | {'new.txt': ''}, trace=True)['results']
    first, last = results[0]['log'][0], results[-1]['log'][0]
    ctx.log([first[0] == last[0], first[1] == last[1], 'importlib' in last[1]])
";
    lab.write("scenario/improver.py", improver);
    lab.develop(1);
    assert_eq!(lab.logged(), ["[true,true,false]"]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_starter_does_the_same_in_one_process_as_in_many_and_an_edited_one_gets_many() {
    let count = "\nCALLS = []\nstarter = improve\n\ndef improve(ctx):\n    CALLS.append(1)\n    \
                 assert CALLS == [1]\n    return starter(ctx)\n";
    let [whole, edited] = ["", count].map(|addition| {
        let lab = python_pool();
        lab.write("scenario/improver.py", &(lab.read("scenario/improver.py") + addition));
        let report = lab.json("run scenario --out study --arms frozen --lineages 2 --attempts 6 --jobs 1 --seed 1");
        assert_eq!(report["arms"]["frozen"]["failed_attempts"], 0);
        let attempts = ["frozen/0", "frozen/1"].into_iter().flat_map(|chain| lab.events(chain, "attempted"));
        Value::from_iter(attempts.map(|attempt| {
            serde_json::json!([attempt["system"]["program"], attempt["system"]["history"], strings(&attempt["log"])])
        }))
    });
    assert_eq!(list(&whole).len(), 12);
    assert_eq!(whole, edited);
}
