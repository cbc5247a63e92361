//! `rsilab init --answers`.

use std::path::{Path, PathBuf};

use rsilab_input::wording::{quoted, some_of};
use rsilab_input::{Error, bounds, files, secrets, table};
use rsilab_record::{ContentId, File, Tree};
use serde_json::json;

use super::lenient::label;
use super::{AnswerItem, Answers, AnswersSource, Checker, Scorer, ScorerSource, load};
use crate::Dataset;
use crate::init::{InitRequest, NewSource, Proposal, StarlarkImprover, StartingCode, name_of_copy};

const MARGIN: f64 = 0.05;
const SHOWN_ITEMS: usize = 3;
/// Past this many development questions, `init` says how to use fewer.
const MANY_QUESTIONS: usize = 500;
const DESCRIPTION: &str = "Answer each question correctly.";
const PROMPT: &str = "\
Answer the question. Reason as far as you need to, and end with a line of the form \"Answer: ...\".
If the question lists options, answer with the letter of the right one.
";
/// A strict checker takes the whole reply for the answer.
const PROMPT_FOR_STRICT: &str = "Answer the question. Reply with the answer alone, and no other words.\n";

#[derive(Default)]
pub struct AnswersRequest {
    pub file: PathBuf,
    pub final_file: Option<PathBuf>,
    pub scorer: Option<ScorerRequest>,
    /// Its files are filled in from the above.
    pub section: AnswersSource,
}

pub enum ScorerRequest {
    Starting,
    /// A Python file with a function `score`, or any other program.
    Own(PathBuf),
}

impl InitRequest for AnswersRequest {
    fn read(&self) -> Result<NewSource, Error> {
        let mut section = self.section.clone();
        let mut copies = Tree::new();
        section.table.file = name_of_copy(&self.file);
        if let Some(path) = &self.final_file {
            let name = name_of_copy(path).replacen("data", "final", 1);
            copies.insert(name.clone(), File::new(table::read_bytes(path)?));
            section.final_file = Some(name);
        }
        let mut scorer = None;
        if let Some(request) = &self.scorer {
            let (declared, files) = request.read()?;
            copies.extend(files.clone());
            scorer = Some(Scorer::declared(&declared, files, "--scorer")?);
            section.scorer = Some(declared);
        }
        let source = load::read(&self.file, self.final_file.as_deref(), &section, scorer)?;
        Ok(NewSource { data_file: Some(self.file.clone()), copies, ..NewSource::new(source, json!(section)) })
    }

    fn propose(&self, development: &Dataset) -> Result<Proposal, Error> {
        let outcome = if self.scorer.is_some() { "score" } else { "correct" };
        let mut proposal = Proposal::maximising(DESCRIPTION, outcome, 0, MARGIN);
        let mut items = Vec::from_iter(items(development));
        if items.len() > MANY_QUESTIONS {
            let count = items.len();
            proposal.lines.push(format!(
                "One pass over the development questions takes {count} calls of a model, and a study makes many \
                 passes. --sample N uses only N questions of each file."
            ));
        }
        // Ids may sort the items by kind.
        items.sort_by_cached_key(|item| ContentId::of(item.question().as_bytes()));
        proposal.examples = items.into_iter().take(SHOWN_ITEMS).map(as_read).collect();
        Ok(proposal)
    }

    fn starting_code(&self, development: &Dataset) -> StartingCode {
        let is_strict = items(development).any(|item| !matches!(item.checker, Checker::Lenient { .. }));
        StartingCode {
            starlark_program: include_str!("starter/program.star"),
            starlark_improver: StarlarkImprover::Common { study: include_str!("starter/study.star") },
            python_program: include_str!("starter/program.py"),
            python_prompt: Some(if is_strict { PROMPT_FOR_STRICT } else { PROMPT }),
        }
    }
}

impl ScorerRequest {
    fn read(&self) -> Result<(ScorerSource, Tree), Error> {
        let (name, file) = match self {
            Self::Starting => ("scorer.py".to_owned(), File::new(include_str!("starter/scorer.py"))),
            Self::Own(path) => (name_of_scorer(path), files::read_file(path, bounds::EVALUATOR_BYTES)?),
        };
        let mut declared = ScorerSource { files: vec![name.clone()], ..ScorerSource::default() };
        if let Self::Own(path) = self {
            secrets::refuse_key(path, file.text().unwrap_or_default())?;
            if !name.ends_with(".py") && !file.is_executable {
                return Err(Error::new(
                    path.display(),
                    "a scorer that is not Python must be executable. Run chmod +x.",
                ));
            }
        }
        if name.ends_with(".py") {
            declared.function = Some(format!("{name}:score"));
        } else {
            declared.run = Some(format!("./{name}"));
        }
        Ok((declared, Tree::from([(name, file)])))
    }
}

/// The user's own name could collide with a file of the system, or need quoting in a command.
fn name_of_scorer(path: &Path) -> String {
    let extension = files::extension(path);
    let is_usable = !extension.is_empty() && extension.chars().all(|letter| letter.is_ascii_alphanumeric());
    if is_usable { format!("scorer.{extension}") } else { "scorer".to_owned() }
}

fn items(dataset: &Dataset) -> impl Iterator<Item = &AnswerItem> {
    dataset.downcast::<Answers>().into_iter().flat_map(|answers| &answers.items)
}

fn as_read(item: &AnswerItem) -> Vec<(&'static str, String)> {
    let choices = item.choices().into_iter().enumerate().map(|(at, text)| format!("{} {}", label(at), quoted(text)));
    let fields = [
        ("question", quoted(item.question())),
        ("context", Some(item.context()).filter(|text| !text.is_empty()).map(quoted).unwrap_or_default()),
        ("choices", Vec::from_iter(choices).join(", ")),
        ("answer", some_of(item.checker.accepted(), 4)),
    ];
    fields.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}
