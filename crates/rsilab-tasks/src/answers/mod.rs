//! Questions with known answers.

mod dataset;
mod init;
mod judge;
mod leakage;
mod lenient;
mod load;
mod quantity;
mod scorer;
mod section;
mod strict;

use std::rc::Rc;

use rsilab_input::{Error, files};
use rsilab_record::{Case, Leak};
use rsilab_sandbox::Launcher;

pub use self::dataset::{AnswerItem, Answers, Checker, Scorer, ScorerEntry};
pub use self::init::{AnswersRequest, ScorerRequest};
pub use self::leakage::normal_question;
pub use self::load::from_table;
pub use self::section::{AnswersSource, CheckerName, KeyKind, ScorerSource};
use crate::leakage::{Fingerprint, Text, hash};
use crate::{Dataset, Declaration, Defaults, Judge, Setup, Source, TaskKind};

/// `fixed-search` runs two programs on every question in each attempt, which is more than any other default arm does.
const PASSES_PER_ATTEMPT: u64 = 2;
/// For the instructions and the reply of one run, beside its question.
const TOKENS_PER_RUN: u64 = 2_000;
const BYTES_PER_TOKEN: usize = 3;
/// A scenario does not list more families than this.
const MAX_LISTED_FAMILIES: usize = 100;

impl TaskKind for Answers {
    type Section = AnswersSource;

    fn name() -> &'static str {
        "answers"
    }

    fn load(section: AnswersSource, declaration: &Declaration<'_>) -> Result<Source, Error> {
        let inside = |name: &String| files::inside(declaration.folder, name, &declaration.node.place_of("final"));
        let final_path = section.final_file.as_ref().map(inside).transpose()?;
        let (scorer, scorer_paths) =
            section.scorer.as_ref().map(|it| Scorer::read(it, declaration)).transpose()?.unzip();
        let mut source = load::read(&declaration.table_path(&section.table)?, final_path.as_deref(), &section, scorer)?;
        let cause = "is also the scorer's file, so the system could read its judge. Keep it on one side.";
        source.private_files.extend(scorer_paths.into_iter().flatten().map(|path| (path, cause)));
        Ok(source)
    }

    fn case(&self, position: usize) -> Option<&Case> {
        self.items.get(position).map(|item| &item.case)
    }

    fn cases_mut(&mut self) -> Vec<&mut Case> {
        self.items.iter_mut().map(|item| &mut item.case).collect()
    }

    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset {
        let items = self.items.iter().filter(|item| keep(&item.case)).cloned().collect();
        Dataset::new(Self { items, scorer: self.scorer.clone() })
    }

    fn judge(&self, launcher: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>> {
        Some(Box::new(judge::AnswerJudge::new(self, launcher)?))
    }

    fn is_pure(&self) -> bool {
        self.scorer.is_none()
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.items.iter().map(|item| vec![hash(leakage::identity(item).as_bytes())]).collect()
    }

    fn partial_fingerprints(&self) -> Vec<Vec<Fingerprint>> {
        leakage::samples(self)
    }

    fn leaks_in_start(&self, texts: &[Text<'_>], development: &Dataset) -> Vec<Leak> {
        development.downcast().map_or_else(Vec::new, |development| leakage::in_start(texts, development, self))
    }

    fn defaults(&self) -> Defaults {
        let usual = Defaults::default();
        let count = self.items.len() as u64;
        let shown = |item: &AnswerItem| item.question().len() + item.context().len() + item.choices().concat().len();
        let question_tokens = (self.items.iter().map(shown).sum::<usize>() / BYTES_PER_TOKEN) as u64;
        Defaults {
            runs_per_attempt: usual.runs_per_attempt.max(PASSES_PER_ATTEMPT * (count + 1)),
            program_tokens_per_attempt: PASSES_PER_ATTEMPT * (question_tokens + TOKENS_PER_RUN * count),
            max_listed_families: MAX_LISTED_FAMILIES,
            ..usual
        }
    }

    fn setup(&self) -> Setup {
        Setup { has_own_evaluator: self.scorer.is_some(), ..Setup::default() }
    }

    fn memory_bytes(&self) -> u64 {
        // The checker's patterns, and a scorer's sandbox as for any evaluator.
        if self.scorer.is_some() { 512 << 20 } else { 128 << 20 }
    }

    fn cases_to_try(&self) -> Vec<usize> {
        Vec::from_iter((self.scorer.is_some() && !self.items.is_empty()).then_some(0))
    }

    fn known_answer(&self, position: usize) -> Option<String> {
        self.items.get(position)?.checker.accepted().into_iter().next()
    }

    fn describe_change(&self, locked: &Dataset) -> Option<String> {
        (locked.downcast::<Self>()?.scorer != self.scorer).then(|| "the scorer".to_owned())
    }
}
