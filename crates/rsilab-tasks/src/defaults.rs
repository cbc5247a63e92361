//! The defaults of a scenario that depend on its task kind.

pub struct Defaults {
    /// The names of presets. `overall_effect` needs all of the usual ones.
    pub arms: &'static [&'static str],
    pub queries_per_case: u64,
    /// How many seeds the runner averages when it scores a case.
    pub repeats: u32,
    /// `steps_per_case: auto` is this, and `steps_per_query` for each query.
    pub base_steps: u64,
    pub steps_per_query: u64,
    /// The runs of the program that one attempt's share of an `auto` budget pays for.
    pub runs_per_attempt: u64,
    /// What one attempt's share of an `auto` budget adds for the program's own calls to a model.
    pub program_tokens_per_attempt: u64,
    /// Whether `init` deals the families to the two sides in the order of their names, and not by a hash of them.
    pub splits_in_order: bool,
    /// With more families, `init` writes the split as `auto`.
    pub max_listed_families: usize,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            arms: &["recursive", "frozen", "memory", "fixed-search", "no-install"],
            queries_per_case: 0,
            repeats: 1,
            base_steps: 200_000,
            steps_per_query: 2_000,
            runs_per_attempt: 240,
            program_tokens_per_attempt: 0,
            splits_in_order: false,
            max_listed_families: usize::MAX,
        }
    }
}

impl Defaults {
    /// The usual arms of a kind that has a reference method.
    pub(crate) const ARMS_WITH_REFERENCE: &[&str] =
        &["recursive", "frozen", "memory", "fixed-search", "reference", "no-install"];

    /// The usual defaults, with enough runs for four passes over this many development cases.
    pub(crate) fn for_cases(count: usize) -> Self {
        let usual = Self::default();
        Self { runs_per_attempt: usual.runs_per_attempt.max(4 * count as u64), ..usual }
    }

    pub fn steps_per_case(&self, queries: u64) -> u64 {
        self.base_steps + self.steps_per_query * queries
    }

    /// The queries that one attempt may count on. A run costs one more than its queries, for its recommendation.
    pub fn queries_per_attempt(&self, queries_per_case: u64) -> u64 {
        (queries_per_case + 1).saturating_mul(self.runs_per_attempt)
    }
}
