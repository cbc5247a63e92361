//! Every default of a scenario. `init` writes these, and `load` uses them for `auto` and for absent keys.

use rsilab_record::{Arm, JudgeKind};

pub const LINEAGES: u32 = 8;
pub const ATTEMPTS: u64 = 24;
pub const SEED: u64 = 1;
pub const ARMS: [Arm; 5] = Arm::DEFAULT;
pub const ALPHA: f64 = 0.05;
pub const TUNING_EVERY: u64 = 4;
pub const TOKENS: u64 = 0;
pub const REPLAY_TOLERANCE: f64 = 0.0;

pub const STEPS_PER_ATTEMPT: u64 = 30_000_000;
pub const HISTORY_MEGABYTES: u64 = 16;
pub const SECONDS_PER_CASE: f64 = 2.0;
pub const SECONDS_PER_ATTEMPT: f64 = 60.0;
pub const MEMORY_MEGABYTES: u64 = 1024;

/// An `auto` budget is one share for each attempt, and never fewer shares than this.
pub const FEWEST_SHARES: u64 = 10;
pub const STEPS_SHARE: u64 = 50_000_000;

pub const ABILITY_ATTEMPTS: u64 = 4;
/// The shares of an `auto` ability budget at [`ABILITY_ATTEMPTS`]; more attempts bring more in proportion.
pub const ABILITY_SHARES: u64 = 2;
pub const MOST_WORKSPACES: usize = 6;
pub const FEWEST_WORKSPACES: usize = 2;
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

pub fn repeats(judge: JudgeKind) -> u32 {
    match judge {
        JudgeKind::Pool => 4,
        JudgeKind::Labs => 12,
        JudgeKind::Answers => 1,
    }
}

/// `candidates` is the most that a development group has.
pub fn steps_per_case(judge: JudgeKind, queries: u64, candidates: u64) -> u64 {
    match judge {
        JudgeKind::Labs => 200_000,
        JudgeKind::Pool | JudgeKind::Answers => 200_000 + 2_000 * queries + 50 * candidates,
    }
}

/// The queries that one attempt may count on. A run costs one more than its queries, for its recommendation.
pub fn queries_share(judge: JudgeKind, queries_per_case: u64, development_cases: u64) -> u64 {
    let runs = match judge {
        JudgeKind::Labs => 96,
        JudgeKind::Pool | JudgeKind::Answers => 240.max(4 * development_cases),
    };
    (queries_per_case + 1).saturating_mul(runs)
}
