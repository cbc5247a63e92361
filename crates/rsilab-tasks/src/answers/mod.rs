//! Questions with one right answer.

mod dataset;
mod init;
mod judge;
mod leakage;
mod load;
mod quantity;

use std::rc::Rc;

use rsilab_input::Error;
use rsilab_input::table::TableSource;
use rsilab_record::{Case, Leak};
use rsilab_sandbox::Launcher;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::dataset::{AnswerItem, Answers, Checker};
pub use self::init::AnswersRequest;
pub use self::leakage::normal_question;
pub use self::load::from_table;
use crate::leakage::{Fingerprint, Text, hash};
use crate::{Dataset, Declaration, Defaults, Judge, Source, TaskKind};

/// The Python starter asks a model every question, each time that the improver tests it.
const TOKENS_PER_QUESTION: u64 = 500;

/// Questions with known answers.
#[derive(Deserialize, JsonSchema)]
pub struct AnswersSource(TableSource);

impl TaskKind for Answers {
    type Section = AnswersSource;

    fn name() -> &'static str {
        "answers"
    }

    fn load(AnswersSource(table): AnswersSource, declaration: &Declaration<'_>) -> Result<Source, Error> {
        load::read(&declaration.table_path(&table)?, &table)
    }

    fn case(&self, position: usize) -> Option<&Case> {
        self.0.get(position).map(|item| &item.case)
    }

    fn cases_mut(&mut self) -> Vec<&mut Case> {
        self.0.iter_mut().map(|item| &mut item.case).collect()
    }

    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset {
        Dataset::new(Self(self.0.iter().filter(|item| keep(&item.case)).cloned().collect()))
    }

    fn judge(&self, _: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>> {
        Some(Box::new(judge::AnswerJudge(&self.0)))
    }

    fn is_pure(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.0.iter().map(|item| vec![hash(normal_question(item.question()).as_bytes())]).collect()
    }

    fn partial_fingerprints(&self) -> Vec<Vec<Fingerprint>> {
        leakage::samples(self)
    }

    fn leaks_in_start(&self, texts: &[Text<'_>], development: &Dataset) -> Vec<Leak> {
        development.downcast().map_or_else(Vec::new, |development| leakage::in_start(texts, development, self))
    }

    fn defaults(&self) -> Defaults {
        let cases = self.0.len();
        Defaults { program_tokens_per_attempt: TOKENS_PER_QUESTION * cases as u64, ..Defaults::for_cases(cases) }
    }
}
