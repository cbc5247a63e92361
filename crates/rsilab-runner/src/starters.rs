//! The bundled Starlark systems. An improver is one file for its user, joined here from the parts that all share.

use rsilab_record::{Code, Files, JudgeKind};
use rsilab_scenario::Starter;

macro_rules! joined {
    ($first:literal $(, $part:literal)*) => {
        concat!(include_str!(concat!("../starters/", $first)) $(, "\n", include_str!(concat!("../starters/", $part)))*)
    };
}

/// What `init` writes.
pub fn starter(judge: JudgeKind) -> Starter<'static> {
    match judge {
        JudgeKind::Pool => Starter {
            program: joined!("pool_program.star"),
            improver: joined!("improve.star", "pool_study.star", "testing.star", "edits.star"),
        },
        JudgeKind::Labs => Starter {
            program: joined!("labs_program.star"),
            improver: joined!("improve.star", "labs_study.star", "testing.star", "edits.star"),
        },
        JudgeKind::Answers => Starter {
            program: joined!("answers_program.star"),
            improver: joined!("improve.star", "answers_study.star", "testing.star", "edits.star"),
        },
    }
}

/// The `fixed-search` arm's improver. Replay takes it from here and not from the record, so that a forger cannot swap
/// in a weaker control.
pub fn fixed_search() -> serde_json::Result<Code> {
    let text = joined!("fixed_search.star", "testing.star", "edits.star");
    Code::new(Files::from([("improver.star".to_owned(), text.to_owned())]))
}
