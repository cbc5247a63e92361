//! The defaults of a scenario, but for those of its task kind. `init` writes these, and `load` uses them for `auto` and
//! for absent keys.

use rsilab_record::Api;

pub const ATTEMPTS: u64 = 24;
pub const SEED: u64 = 1;
pub const ALPHA: f64 = 0.05;
pub const CHECKPOINTS: u32 = 4;
pub const TUNING_EVERY: u64 = 4;
pub const REPLAY_TOLERANCE: f64 = 0.0;

pub const STEPS_PER_ATTEMPT: u64 = 30_000_000;
pub const HISTORY_MEGABYTES: u64 = 16;
pub const SECONDS_PER_ATTEMPT: f64 = 60.0;

/// Fewer final families give no verdict.
pub const MIN_FINAL_FAMILIES: usize = 2;
/// A gain with no spread gets a sign test over families, which fewer cannot pass at [`ALPHA`].
pub const FAMILIES_FOR_SIGN_TEST: usize = 5;

pub const MAX_IMPORTED_ATTEMPTS: u64 = 200;
pub const IMPORTED_SECONDS_PER_CASE: f64 = 300.0;

pub const EXPLORING_ATTEMPTS: u64 = 24;
pub const EXPLORING_MARGIN: f64 = 0.05;
pub const EXPLORING_TOKENS: u64 = 2_000_000;
pub const EXPLORING_TOKENS_PER_CASE: u64 = 60_000;

pub const MODEL_CONCURRENCY: u32 = 32;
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

/// What `lineages: auto` means. At [`ALPHA`], a verdict on the mean needs 14, and one on most runs needs 5. Model calls
/// cost money, so a study that makes them settles for the second.
pub fn lineages(has_model: bool) -> u32 {
    if has_model { 8 } else { 16 }
}

/// For a comparison with a margin, which must be able to end in a null.
pub const LINEAGES_FOR_NULL: u32 = 14;

pub fn seconds_per_case(needs_sandbox: bool) -> f64 {
    if needs_sandbox { 10.0 } else { 2.0 }
}

pub fn memory_megabytes(needs_sandbox: bool) -> u64 {
    if needs_sandbox { 2048 } else { 1024 }
}

pub fn url(api: Api) -> &'static str {
    match api {
        Api::Openai | Api::Responses => "https://api.openai.com/v1",
        Api::Anthropic => "https://api.anthropic.com/v1",
    }
}
