//! Every default of a scenario. `init` writes these, and `load` uses them for `auto` and for absent keys.

use rsilab_record::{Api, JudgeKind};

pub const LINEAGES: u32 = 8;
pub const ATTEMPTS: u64 = 24;
pub const SEED: u64 = 1;
pub const ALPHA: f64 = 0.05;
pub const CHECKPOINTS: u32 = 4;
pub const TUNING_EVERY: u64 = 4;
pub const REPLAY_TOLERANCE: f64 = 0.0;

pub const STEPS_PER_ATTEMPT: u64 = 30_000_000;
pub const HISTORY_MEGABYTES: u64 = 16;
pub const SECONDS_PER_ATTEMPT: f64 = 60.0;

/// What `init` writes for a system that is not Starlark, whose every run costs a process.
pub const OUTSIDE_LINEAGES: u32 = 5;
pub const OUTSIDE_ATTEMPTS: u64 = 12;

pub const IMPORTED_LINEAGES: u32 = 3;
pub const MAX_IMPORTED_ATTEMPTS: u64 = 200;
/// Another tool's scores have no known range, and a failure must rank below all of them.
pub const IMPORTED_FAILURE_SCORE: f64 = -1e12;
pub const IMPORTED_SECONDS_PER_CASE: f64 = 300.0;

pub const EXPLORING_ATTEMPTS: u64 = 24;
pub const EXPLORING_TOKENS: u64 = 2_000_000;
pub const EXPLORING_TOKENS_PER_CASE: u64 = 60_000;

pub const MODEL_CONCURRENCY: u32 = 4;
pub const TOKENS_PER_CASE: u64 = 8000;

/// An `auto` budget is one share for each attempt, and never fewer shares than this.
pub const MIN_SHARES: u64 = 10;
pub const STEPS_SHARE: u64 = 50_000_000;
pub const TOKENS_SHARE: u64 = 20_000;

pub const ABILITY_ATTEMPTS: u64 = 4;
/// The shares of an `auto` ability budget at [`ABILITY_ATTEMPTS`]; more attempts bring more in proportion.
pub const ABILITY_SHARES: u64 = 2;
pub const MAX_WORKSPACES: usize = 6;
pub const MIN_WORKSPACES: usize = 2;
pub const FAMILIES_PER_WORKSPACE: usize = 2;

pub const POOL_QUERIES: u64 = 5;
pub const UNGROUPED_POOL_QUERIES: u64 = 20;
/// The proposed margin of a pool, as a part of the standard deviation within a development group.
pub const POOL_MARGIN_IN_DEVIATIONS: f64 = 0.1;
pub const ANSWERS_MARGIN: f64 = 0.05;
pub const LABS_MARGIN: f64 = 0.1;
pub const LABS_QUERIES: u64 = 6000;

/// Five apart, because edits at the ends carry a good sequence to near lengths.
pub fn labs_lengths() -> Vec<u32> {
    (33..=108).step_by(5).collect()
}

pub fn arms(judge: JudgeKind) -> Vec<String> {
    let names: &[&str] = match judge {
        JudgeKind::Command => &["recursive", "frozen", "fixed-search"],
        JudgeKind::Answers => &["recursive", "frozen", "memory", "fixed-search"],
        JudgeKind::Pool | JudgeKind::Labs => &["recursive", "frozen", "memory", "fixed-search", "reference"],
    };
    names.iter().map(|name| (*name).to_owned()).collect()
}

pub fn queries_per_case(judge: JudgeKind) -> u64 {
    match judge {
        JudgeKind::Pool => POOL_QUERIES,
        JudgeKind::Labs => LABS_QUERIES,
        JudgeKind::Answers | JudgeKind::Command => 0,
    }
}

pub fn seconds_per_case(is_outside: bool) -> f64 {
    if is_outside { 10.0 } else { 2.0 }
}

pub fn memory_megabytes(is_outside: bool) -> u64 {
    if is_outside { 2048 } else { 1024 }
}

pub fn url(api: Api) -> &'static str {
    match api {
        Api::Openai => "https://api.openai.com/v1",
        Api::Anthropic => "https://api.anthropic.com/v1",
    }
}

pub fn repeats(judge: JudgeKind) -> u32 {
    match judge {
        JudgeKind::Pool => 4,
        JudgeKind::Labs => 12,
        JudgeKind::Answers | JudgeKind::Command => 1,
    }
}

/// `candidates` is the most that a development group has.
pub fn steps_per_case(judge: JudgeKind, queries: u64, candidates: u64) -> u64 {
    match judge {
        JudgeKind::Labs => 200_000,
        JudgeKind::Pool | JudgeKind::Answers | JudgeKind::Command => 200_000 + 2_000 * queries + 50 * candidates,
    }
}

/// The queries that one attempt may count on. A run costs one more than its queries, for its recommendation.
pub fn queries_share(judge: JudgeKind, queries_per_case: u64, development_cases: u64) -> u64 {
    let runs = match judge {
        JudgeKind::Labs => 96,
        JudgeKind::Command => 16 * development_cases,
        JudgeKind::Pool | JudgeKind::Answers => 240.max(4 * development_cases),
    };
    (queries_per_case + 1).saturating_mul(runs)
}
