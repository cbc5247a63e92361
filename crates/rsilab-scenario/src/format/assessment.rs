//! `assessment` and `analysis_plan`: the split, and how arms are compared.

use rsilab_input::{bounds, key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ABILITY, Budget, MAX_ALPHA, NO_CLAIMS, UNSEEN};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Assessment {
    /// The development side.
    #[schemars(transform = key::required)]
    pub improver_development_and_selection: DevelopmentSide,
    /// The test of whether a revised improver improves better. Empty lists leave it out.
    #[schemars(transform = key::required, transform = key::or_unknown(ABILITY))]
    pub improvement_test_workspaces: Workspaces,
    /// The final side.
    #[schemars(transform = key::required)]
    pub final_partition_and_evaluator: FinalSide,
    /// What you or your team already know of the final families' outcomes. An empty list declares that you know
    /// nothing.
    #[schemars(transform = key::required, transform = key::prose, transform = key::or_unknown(UNSEEN))]
    pub human_team_exposure_ledger: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DevelopmentSide {
    /// Improvers test and select on these. auto is all that are not final.
    #[schemars(transform = key::required, transform = key::or_auto)]
    pub families: Option<Vec<String>>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FinalSide {
    /// Opened only by `rsilab assess`, after every lineage is frozen. auto is a `final` file's, or else about half, drawn by
    /// a hash of their names.
    #[schemars(transform = key::required, transform = key::or_auto)]
    pub families: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workspaces {
    /// For each workspace, the final families that an improver works on.
    #[serde(default)]
    #[schemars(transform = key::required, transform = key::or_auto)]
    pub permitted_development_query_subcases: Option<Vec<Vec<String>>>,
    /// For each workspace, the final families that its result is scored on.
    #[serde(default)]
    #[schemars(transform = key::required, transform = key::or_auto)]
    pub protected_audit_subcases: Option<Vec<Vec<String>>>,
    /// Why the audit families cannot guide selection.
    #[schemars(transform = key::required, transform = key::prose, transform = key::or_unknown(ABILITY))]
    pub split_rationale: Option<String>,
    /// For each improver in each workspace.
    #[schemars(transform = key::or_auto)]
    pub budget: Budget,
}

/// For a section that is `unknown`, which has no workspace.
impl Default for Workspaces {
    fn default() -> Self {
        Self {
            permitted_development_query_subcases: Some(Vec::new()),
            protected_audit_subcases: Some(Vec::new()),
            split_rationale: None,
            budget: Budget::default(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnalysisPlan {
    /// The margin, in the outcome's unit. Replace the proposal with what matters in your field.
    #[schemars(range(min = f64::MIN_POSITIVE), transform = key::required, transform = key::or_unknown(NO_CLAIMS))]
    pub smallest_meaningful_effect: Option<f64>,
    /// The independent groups are the final families.
    pub independent_group_count_and_repetitions: Repetitions,
    /// Lineages and families are crossed samples.
    pub analysis_unit_and_uncertainty: Uncertainty,
    /// Where the plan's id is published before the run, such as a registry's address. It is a label, and changes no id.
    pub preregistration: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repetitions {
    /// Independent runs of each arm. auto is 16, or 8 with a language model.
    #[schemars(range(min = 1, max = bounds::LINEAGES), transform = key::or_auto)]
    pub lineages: Option<u32>,
    /// How many seeds the runner averages when it scores a case.
    #[schemars(range(min = 1, max = 10_000))]
    pub repeats: Option<u32>,
    /// The root of all randomness. It never moves a family across the wall.
    pub seed: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Uncertainty {
    /// Intervals miss the truth this often; at most 0.1.
    #[schemars(range(min = 1e-6, max = MAX_ALPHA))]
    pub alpha: Option<f64>,
}
