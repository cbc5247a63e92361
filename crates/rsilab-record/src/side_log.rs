//! The side log: what is true of one execution but must not reach a lineage's hashes. The root signs it too.

use serde::{Deserialize, Serialize};

use crate::{Admission, Chain, CommandId, ContentId, Exposure};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// RFC 3339, in UTC.
    pub at: String,
    pub body: NoteBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum NoteBody {
    Provenance(Provenance),
    /// The study's own entry in the ledger, which comes first; or one that exposed its final families.
    Exposure(Exposure),
    /// Another plan on these families, or another run of this one, from before the assessment.
    EarlierPlan(Exposure),
    Admission(Admission),
    /// How many different branches of these lineages the ledger holds, from this study, its copies and its reruns.
    Branches {
        count: u32,
    },
    /// A command began to write. `resumed` says that an earlier one stopped before it had sealed the study.
    Command {
        name: String,
        version: String,
        resumed: bool,
        /// `None` in format 1.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<CommandId>,
    },
    /// What became of each request that one model call sent, retries included.
    Requests {
        chain: Chain,
        model: String,
        outcomes: Vec<String>,
        answered: bool,
        /// What the reply cost, whether or not a chain came to hold it.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        money: f64,
        /// It overlapped another call of its run, or its reply had reasoning that the record leaves out.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        may_not_repeat: bool,
    },
    /// CPU seconds that P and I used in a chain's attempts, and those of the runner's own scoring and probes.
    Cpu {
        chain: Chain,
        system: f64,
        audit: f64,
    },
}

/// A study's labels and credits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    pub scenario_id: String,
    /// The text of `scenario.yaml`.
    pub scenario: String,
    /// The hash of the data file as it was read.
    pub data_file: Option<ContentId>,
    pub origin: String,
    pub credit: String,
    pub rights: String,
    pub limitations: Vec<String>,
    /// Whether a bundle withholds the outcomes unless told otherwise.
    pub restricted: bool,
    /// Where the scenario says that the plan's id was published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preregistration: Option<String>,
    /// How many of the table's outcomes were censored, and count as numbers that the scenario gives. Never zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub censored_cells: Option<u64>,
}
