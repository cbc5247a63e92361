//! The explorer: the actor is the program, memory is the history, and curriculum and consolidation are the improver.
//!
//! Invariant: it is an ordinary system. It has no log, budget or judge of its own, and reaches the world through `ctx`.

mod desktop;
mod generator;
mod record;

use rsilab_record::Files;
use rsilab_scenario::{Explorer, Starter};
use serde_json::json;

pub use crate::generator::{MAX_FAMILIES, Office, generate};

macro_rules! files {
    ($($path:literal),*) => {
        Files::from([$(($path.to_owned(), include_str!(concat!("../system/", $path)).to_owned())),*])
    };
}

/// `origin` says where the tasks come from.
pub fn explorer(origin: &str) -> Explorer {
    let shared = files!(
        "loop.py",
        "attempt.py",
        "memory.py",
        "prompts/actions.md",
        "prompts/actor.md",
        "prompts/verifier.md",
        "prompts/fold.md"
    );
    let (mut program, mut improver) = (
        files!("program.py"),
        files!(
            "improver.py",
            "stages.py",
            "siblings.py",
            "learning.py",
            "curriculum.py",
            "consolidation.py",
            "prompts/curriculum.md",
            "prompts/distil.md",
            "prompts/reconcile.md",
            "prompts/diagnose.md"
        ),
    );
    improver.extend(rsilab_systems::model_improver().into_iter().filter(|(path, _)| path == "edits.py"));
    program.extend(shared.clone());
    improver.extend(shared);
    // What decides each role's view is out of reach of any edit.
    let pinned = ["program.py", "loop.py", "attempt.py", "memory.py"].map(str::to_owned).into();
    let settings = [
        ("actor_model", json!(null)),
        ("verifier_model", json!(null)),
        ("curriculum_model", json!(null)),
        ("sees_images", json!(false)),
        ("most_actions", json!(40)),
        ("most_submissions", json!(4)),
        ("program_seconds", json!(600)),
        ("context_characters", json!(60_000)),
        ("memory_bytes", json!(200_000)),
        ("broad_projects", json!(8)),
        ("projects_at_once", json!(4)),
        ("deep_rounds", json!(3)),
        ("deep_projects", json!(2)),
        ("stopping", json!("curriculum_review")),
        ("check_cases", json!(3)),
        ("promotion_wins", json!(2)),
    ];
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    Explorer { starter: Starter::new(program, improver), pinned, settings, origin: origin.to_owned() }
}
