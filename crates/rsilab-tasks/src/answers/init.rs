//! `rsilab init --answers`.

use std::path::PathBuf;

use rsilab_input::Error;
use rsilab_input::table::TableSource;
use serde_json::json;

use super::load;
use crate::Dataset;
use crate::init::{InitRequest, NewSource, Proposal, StartingCode, name_of_copy};

const MARGIN: f64 = 0.05;

pub struct AnswersRequest {
    pub file: PathBuf,
}

impl InitRequest for AnswersRequest {
    fn read(&self) -> Result<NewSource, Error> {
        let table = TableSource { file: name_of_copy(&self.file), ..TableSource::default() };
        let new = NewSource::new(load::read(&self.file, &table)?, json!(table));
        Ok(NewSource { data_file: Some(self.file.clone()), ..new })
    }

    fn propose(&self, _: &Dataset) -> Result<Proposal, Error> {
        Ok(Proposal::maximising("Answer the question.", "correct", 0, MARGIN))
    }

    fn starting_code(&self) -> StartingCode {
        StartingCode {
            starlark_program: include_str!("starter/program.star"),
            starlark_study: include_str!("starter/study.star"),
            python_program: include_str!("starter/program.py"),
        }
    }
}
