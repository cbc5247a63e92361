//! The bundled systems. A Starlark improver is one file for its user, joined here from the parts that all share.

use rsilab_record::{Files, JudgeKind};

/// The files of the starting program and improver, in any language.
#[derive(Clone, Debug)]
pub struct Starter {
    pub program: Files,
    pub improver: Files,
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
pub fn starter(judge: JudgeKind) -> Starter {
    let (program, improver) = match judge {
        JudgeKind::Pool => {
            (joined!("pool_program.star"), joined!("improve.star", "pool_study.star", "testing.star", "edits.star"))
        }
        JudgeKind::Labs => {
            (joined!("labs_program.star"), joined!("improve.star", "labs_study.star", "testing.star", "edits.star"))
        }
        JudgeKind::Answers | JudgeKind::Command => (
            joined!("answers_program.star"),
            joined!("improve.star", "answers_study.star", "testing.star", "edits.star"),
        ),
    };
    Starter { program: files([("program.star", program)]), improver: files([("improver.star", improver)]) }
}

/// What `init` writes in Python.
pub fn python_starter(judge: JudgeKind) -> Starter {
    let program = match judge {
        JudgeKind::Pool => joined!("python/pool_program.py"),
        JudgeKind::Labs => joined!("python/labs_program.py"),
        JudgeKind::Answers | JudgeKind::Command => joined!("python/answers_program.py"),
    };
    Starter { program: files([("program.py", program)]), improver: model_improver() }
}

/// The improver that asks a language model for its edits.
pub fn model_improver() -> Files {
    files([
        ("improver.py", joined!("python/improver.py")),
        ("strategy.py", joined!("python/strategy.py")),
        ("edits.py", joined!("python/edits.py")),
    ])
}
