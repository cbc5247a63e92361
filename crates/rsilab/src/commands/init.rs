//! `rsilab init`.

mod questions;

use std::path::PathBuf;

use anyhow::ensure;
use clap::{ArgGroup, Args, ValueEnum};
use rsilab_input::table::Decimal;
use rsilab_report::paragraph;
use rsilab_systems::{python_starter, starter};
use rsilab_tasks::command::CommandRequest;
use rsilab_tasks::init::InitRequest;
use rsilab_tasks::job_shop::{Instances, JobShopRequest, Start};
use rsilab_tasks::labs::LabsRequest;
use rsilab_tasks::pool::{Cleaning, PoolRequest};

use self::questions::Questions;
use crate::output::Output;
use crate::signals::{NOT_WRITTEN, stop_on_interrupt};

#[derive(Args)]
#[command(group(ArgGroup::new("judge").required(true)))]
pub struct Init {
    /// The folder to write
    dir: PathBuf,
    /// Low-autocorrelation binary sequences
    #[arg(long, group = "judge", conflicts_with_all = ["DataFile", "Questions", "Table", "JobShop"])]
    labs: bool,
    /// Job-shop scheduling: JSON Lines, or a file or a folder in the standard text format [default: generated instances]
    #[arg(long, group = "judge", value_name = "FILE", conflicts_with_all = ["DataFile", "Questions", "Table"])]
    job_shop: Option<Option<PathBuf>>,
    /// A table of recorded experiments: CSV, TSV, xlsx or Parquet
    #[arg(long, group = "judge", value_name = "FILE", conflicts_with_all = ["Questions", "JobShop"])]
    pool: Option<PathBuf>,
    /// A question set: JSON Lines, JSON, CSV, xlsx or Parquet
    #[arg(long, group = "judge", value_name = "FILE", conflicts_with_all = ["Table", "JobShop"])]
    answers: Option<PathBuf>,
    /// A small problem with an evaluator of its own, to replace with yours
    #[arg(long, group = "judge", conflicts_with_all = ["DataFile", "Questions", "Table", "JobShop"])]
    command: bool,
    /// The language of the starting program and improver [default: python for --answers and --command, else starlark]
    #[arg(long)]
    language: Option<Language>,
    #[command(flatten, next_help_heading = "For a question set or a pool")]
    data: DataFile,
    #[command(flatten, next_help_heading = "For a question set")]
    questions: Questions,
    #[command(flatten, next_help_heading = "For a pool")]
    table: Table,
    #[command(flatten, next_help_heading = "For job-shop scheduling")]
    shop: JobShop,
}

#[derive(Args)]
struct JobShop {
    /// The starting improver, in Starlark [default: textbook]
    #[arg(long)]
    start: Option<StartName>,
    /// Generate other classes of instances, which no earlier study has met [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StartName {
    /// Plain genetic programming, with `tuned` beside it in an arm of its own
    Textbook,
    /// A well-tuned search
    Tuned,
}

impl JobShop {
    fn request(self, file: Option<PathBuf>, language: Option<Language>) -> anyhow::Result<JobShopRequest> {
        let is_python = matches!(language, Some(Language::Python));
        ensure!(!is_python || self.start.is_none(), "both starts are in Starlark. Leave out --start or --language.");
        ensure!(file.is_none() || self.seed.is_none(), "--seed is for generated instances. Leave it out, or the file.");
        Ok(JobShopRequest {
            instances: file.map_or(Instances::Generated { seed: self.seed.unwrap_or(1) }, Instances::Given),
            start: match self.start {
                Some(StartName::Textbook) | None => Start::Textbook,
                Some(StartName::Tuned) => Start::Tuned,
            },
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// Embedded, and its improver needs no model
    Starlark,
    /// Sandboxed, and its improver asks a language model for edits
    Python,
}

#[derive(Clone, Copy, ValueEnum)]
enum DecimalMark {
    Point,
    Comma,
}

#[derive(Args)]
struct DataFile {
    /// The column that ties related questions or groups together [default: each is its own family]
    #[arg(long, value_name = "COL")]
    family: Option<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The row that names the columns, or 0 if none does
    #[arg(long, value_name = "N")]
    header_row: Option<u32>,
    /// The decimal mark, where the numbers leave it open
    #[arg(long)]
    decimal: Option<DecimalMark>,
}

impl DataFile {
    fn decimal(&self) -> Option<Decimal> {
        self.decimal.map(|mark| match mark {
            DecimalMark::Point => Decimal::Point,
            DecimalMark::Comma => Decimal::Comma,
        })
    }
}

#[derive(Args)]
struct Table {
    /// The columns that name one optimisation problem
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    group: Vec<String>,
    /// All groups are related, so none can be held out
    #[arg(long, conflicts_with = "family")]
    one_family: bool,
    /// The columns that describe one choice within a group
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    candidate: Vec<String>,
    /// The column that holds the result
    #[arg(long, value_name = "COL")]
    outcome: Option<String>,
    /// Columns that describe a group, and that a program may see
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    features: Vec<String>,
    /// A row is a group, and a column a candidate
    #[arg(long)]
    wide: bool,
    /// Lower outcomes are better
    #[arg(long)]
    minimize: bool,
    /// How many outcomes a program may look up in each group
    #[arg(long, value_name = "N")]
    queries: Option<u64>,
    /// A further text that stands for a missing outcome, such as PENDING; repeatable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The number that an outcome such as <1 or trace counts as; repeatable
    #[arg(long, value_name = "TEXT=NUMBER", allow_hyphen_values = true, value_parser = censored)]
    censored: Vec<(String, f64)>,
    /// Leave out the rows or the column with this label; repeatable
    #[arg(long, value_name = "[COL=]LABEL")]
    drop: Vec<String>,
    /// Read the rows or the column with this label as data, whatever they look like; repeatable
    #[arg(long, value_name = "[COL=]LABEL")]
    keep: Vec<String>,
    /// Columns in which an empty cell repeats the one above
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    fill_down: Vec<String>,
    /// The first row of data, under a header of several rows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    data_row: Option<u32>,
}

fn censored(pair: &str) -> Result<(String, f64), &'static str> {
    let parsed = pair.rsplit_once('=').and_then(|(text, number)| Some((text.into(), number.trim().parse().ok()?)));
    parsed.ok_or("write the text, `=` and a number, such as '<1=0.5'")
}

impl Table {
    fn request(self, file: PathBuf, data: DataFile) -> PoolRequest {
        let Self { group, one_family, candidate, outcome, features, wide, minimize, queries, .. } = self;
        let Self { missing, censored, drop, keep, fill_down, data_row, .. } = self;
        let decimal = data.decimal();
        let DataFile { family, sheet, header_row, .. } = data;
        PoolRequest {
            file,
            group,
            family,
            one_family,
            candidate,
            outcome,
            features,
            wide,
            minimize,
            queries,
            cleaning: Cleaning { missing, data_row, fill_down, drop, keep },
            censored,
            sheet,
            header_row,
            decimal,
        }
    }
}

impl Init {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(NOT_WRITTEN)?;
        let Self { dir, pool, answers, job_shop, command, language, data, questions, table, shop, labs: _ } = self;
        let (request, usual_language): (Box<dyn InitRequest>, _) = match (pool, answers, job_shop) {
            (Some(file), ..) => (Box::new(table.request(file, data)), Language::Starlark),
            (_, Some(file), _) => (Box::new(questions.request(file, data)), Language::Python),
            (.., Some(file)) => (Box::new(shop.request(file, language)?), Language::Starlark),
            _ if command => (Box::new(CommandRequest), Language::Python),
            _ => (Box::new(LabsRequest), Language::Starlark),
        };
        let language = language.unwrap_or(usual_language);
        let starter = if matches!(language, Language::Python) { python_starter } else { starter };
        let written = rsilab_scenario::init(&dir, &*request, &starter)?;
        let mut text: String = written.lines.iter().map(|line| paragraph("", line)).collect();
        if !written.examples.is_empty() {
            text += "\nSome development items, as they were read:\n";
        }
        for example in &written.examples {
            text += "\n";
            text.extend(example.iter().map(|(label, part)| paragraph(&format!("  {label:<10}"), part)));
        }
        let needs_model = written.judge == "answers" && matches!(language, Language::Python);
        let model = if needs_model { " --model NAME --model-url URL" } else { "" };
        Output::new(
            format!("{text}\nNext: rsilab check {0}, then rsilab run {0} --out STUDY{model}", dir.display()),
            &written,
        )
    }
}
