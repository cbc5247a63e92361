//! `rsilab init --labs`.

use rsilab_input::Error;
use serde_json::json;

use super::{LabsSource, QUERIES_PER_CASE, dataset};
use crate::Dataset;
use crate::init::{InitRequest, NewSource, Proposal, StarlarkImprover, StartingCode};

const MARGIN: f64 = 0.1;

pub struct LabsRequest;

impl InitRequest for LabsRequest {
    fn read(&self) -> Result<NewSource, Error> {
        // Five apart, because edits at the ends carry a good sequence to near lengths.
        let section = LabsSource { lengths: (33..=108).step_by(5).collect() };
        let new = NewSource::new(dataset::source(&section.lengths), json!(section));
        Ok(NewSource { origin: Some("Computed: the judge works out each energy exactly.".into()), ..new })
    }

    fn propose(&self, _: &Dataset) -> Result<Proposal, Error> {
        let description = "Find a sequence of +1 and -1 of the given length with the highest merit factor.";
        Ok(Proposal::maximising(description, "merit_factor", QUERIES_PER_CASE, MARGIN))
    }

    fn starting_code(&self, _: &Dataset) -> StartingCode {
        StartingCode {
            starlark_program: include_str!("starter/program.star"),
            starlark_improver: StarlarkImprover::Common { study: include_str!("starter/study.star") },
            python_program: include_str!("starter/program.py"),
            python_prompt: None,
        }
    }
}
