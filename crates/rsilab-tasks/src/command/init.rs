//! `rsilab init --command`: a small problem with an evaluator of its own, for the user to replace.

use rsilab_input::Error;
use rsilab_record::{File, Tree};
use serde_json::json;

use super::{CommandSource, assemble, source};
use crate::Dataset;
use crate::init::{InitRequest, NewSource, Proposal, StarlarkImprover, StartingCode};

const CASES: u32 = 12;
const EVALUATOR: &str = "judge/score.py";
const MARGIN: f64 = 0.02;

pub struct CommandRequest;

impl InitRequest for CommandRequest {
    fn read(&self) -> Result<NewSource, Error> {
        let copies = Tree::from([(EVALUATOR.to_owned(), File::new(include_str!("starter/score.py")))]);
        let declare = |number: u32| CommandSource {
            id: format!("case-{number:02}"),
            features: [("mass".to_owned(), json!(4 + 2 * number))].into(),
            files: vec!["judge".into()],
            run: Some(format!("python3 {EVALUATOR}")),
            ..CommandSource::default()
        };
        let declared: Vec<CommandSource> = (1..=CASES).map(declare).collect();
        let cases =
            declared.iter().map(|case| assemble(case, copies.clone(), "--command")).collect::<Result<_, _>>()?;
        Ok(NewSource { copies, ..NewSource::new(source(cases), json!(declared)) })
    }

    fn propose(&self, _: &Dataset) -> Result<Proposal, Error> {
        let mut proposal = Proposal::maximising("Choose the dose for a given mass.", "effect", 0, MARGIN);
        proposal.lines.push(format!(
            "This problem only shows the form. Put your evaluator in {EVALUATOR}, and your cases and their split in \
             scenario.yaml."
        ));
        Ok(proposal)
    }

    fn starting_code(&self, _: &Dataset) -> StartingCode {
        StartingCode {
            starlark_program: include_str!("starter/program.star"),
            starlark_improver: StarlarkImprover::Common { study: include_str!("../answers/starter/study.star") },
            python_program: include_str!("starter/program.py"),
            python_prompt: None,
        }
    }
}
