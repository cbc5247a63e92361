//! The bundled systems. A Starlark improver is one file for its user, joined here from the parts that all share.

use rsilab_record::Files;
use rsilab_tasks::init::{FrozenRival, StarlarkImprover, StartingCode};

/// The files of the starting program and improver, in any language.
#[derive(Clone, Debug)]
pub struct Starter {
    pub program: Files,
    pub improver: Files,
    pub rival: Option<FrozenRival>,
}

impl Starter {
    pub fn new(program: Files, improver: Files) -> Self {
        Self { program, improver, rival: None }
    }
}

macro_rules! joined {
    ($first:literal $(, $part:literal)*) => {
        concat!(include_str!(concat!("../starters/", $first)) $(, "\n", include_str!(concat!("../starters/", $part)))*)
    };
}

fn files<const N: usize>(files: [(&str, &str); N]) -> Files {
    files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect()
}

/// What `init` writes in Starlark. It needs no model.
pub fn starter(code: StartingCode) -> Starter {
    let (improver, rival) = match code.starlark_improver {
        StarlarkImprover::Common { study } => {
            ([joined!("improve.star"), study, joined!("testing.star", "edits.star")].join("\n"), None)
        }
        StarlarkImprover::Own { improver, rival } => (improver.to_owned(), rival),
    };
    let program = files([("program.star", code.starlark_program)]);
    Starter { program, improver: files([("improver.star", &improver)]), rival }
}

/// What `init` writes in Python.
pub fn python_starter(code: StartingCode) -> Starter {
    let mut program = files([("program.py", code.python_program)]);
    program.extend(code.python_prompt.map(|text| ("prompt.txt".to_owned(), text.to_owned())));
    Starter::new(program, model_improver())
}

/// The improver that asks a language model for its edits.
pub fn model_improver() -> Files {
    files([
        ("improver.py", joined!("python/improver.py")),
        ("strategy.py", joined!("python/strategy.py")),
        ("batches.py", joined!("python/batches.py")),
        ("edits.py", joined!("python/edits.py")),
    ])
}
