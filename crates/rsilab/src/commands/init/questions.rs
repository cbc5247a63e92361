//! The flags of `rsilab init --answers`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rsilab_input::table::TableSource;
use rsilab_tasks::answers::{AnswersRequest, AnswersSource, CheckerName, KeyKind, ScorerRequest};
use strum::VariantNames;

use super::DataFile;

#[derive(Args)]
pub struct Questions {
    /// The published test split, which becomes the final side [default: half of the questions]
    #[arg(long = "final", value_name = "FILE")]
    final_file: Option<PathBuf>,
    /// The column of questions
    #[arg(long, value_name = "COL")]
    question: Option<String>,
    /// Columns that the program sees beside the question, such as a passage, or none
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    context: Option<Vec<String>>,
    /// The columns of the options, the one that lists them, or none
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    choices: Option<Vec<String>>,
    /// The column of right answers; where there are several, each is accepted
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    answer: Option<Vec<String>>,
    /// How an answer names its option, where the answers leave it open
    #[arg(long, value_parser = one_of::<KeyKind>())]
    key: Option<KeyKind>,
    /// What stands between several accepted answers in one cell, or none
    #[arg(long, value_name = "TEXT")]
    separator: Option<String>,
    /// The column that names the items, or none
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// How answers are compared [default: lenient, which forgives their form]
    #[arg(long, value_parser = one_of::<CheckerName>())]
    checker: Option<CheckerName>,
    /// Score with your own Python file or program; with no FILE, write one to start from
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    scorer: Option<Option<PathBuf>>,
    /// Use only this many questions of each file
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
}

fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

impl Questions {
    pub fn request(self, file: PathBuf, data: DataFile) -> AnswersRequest {
        let Self { final_file, question, context, choices, answer, key, separator, id, checker, scorer, sample } = self;
        let decimal = data.decimal();
        let table = TableSource { file: String::new(), sheet: data.sheet, header_row: data.header_row, decimal };
        let section = AnswersSource {
            table,
            question,
            context,
            choices,
            answer,
            key,
            separator,
            id,
            family: data.family,
            checker,
            sample,
            ..AnswersSource::default()
        };
        let scorer = scorer.map(|path| path.map_or(ScorerRequest::Starting, ScorerRequest::Own));
        AnswersRequest { file, final_file, scorer, section }
    }
}
