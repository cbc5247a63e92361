//! `rsilab init`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use rsilab_input::table::Decimal;
use rsilab_report::paragraph;
use rsilab_systems::{python_starter, starter};
use rsilab_tasks::answers::AnswersRequest;
use rsilab_tasks::init::InitRequest;
use rsilab_tasks::labs::LabsRequest;
use rsilab_tasks::pool::PoolRequest;

use crate::output::Output;
use crate::signals::{NOT_WRITTEN, stop_on_interrupt};

#[derive(Args)]
#[command(group(ArgGroup::new("judge").required(true)))]
pub struct Init {
    /// The folder to write
    dir: PathBuf,
    /// Low-autocorrelation binary sequences
    #[arg(long, group = "judge", conflicts_with = "Table")]
    labs: bool,
    /// A table of recorded experiments: CSV, TSV or xlsx
    #[arg(long, group = "judge", value_name = "FILE")]
    pool: Option<PathBuf>,
    /// Questions with exact or numeric answers: a table or JSON Lines
    #[arg(long, group = "judge", value_name = "FILE", conflicts_with = "Table")]
    answers: Option<PathBuf>,
    /// The language of the starting program and improver
    #[arg(long, default_value = "starlark")]
    language: Language,
    #[command(flatten, next_help_heading = "For a pool")]
    table: Table,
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
struct Table {
    /// The columns that name one optimisation problem
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    group: Vec<String>,
    /// The column that ties related groups together [default: each group is its own family]
    #[arg(long, value_name = "COL")]
    family: Option<String>,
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

impl Table {
    fn request(self, file: PathBuf) -> PoolRequest {
        let Self {
            group,
            family,
            one_family,
            candidate,
            outcome,
            features,
            wide,
            minimize,
            queries,
            sheet,
            header_row,
            decimal,
        } = self;
        let decimal = decimal.map(|mark| match mark {
            DecimalMark::Point => Decimal::Point,
            DecimalMark::Comma => Decimal::Comma,
        });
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
            sheet,
            header_row,
            decimal,
        }
    }
}

impl Init {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(NOT_WRITTEN)?;
        let Self { dir, pool, answers, table, language, labs: _ } = self;
        let request: Box<dyn InitRequest> = match (pool, answers) {
            (Some(file), _) => Box::new(table.request(file)),
            (_, Some(file)) => Box::new(AnswersRequest { file }),
            _ => Box::new(LabsRequest),
        };
        let starter = match language {
            Language::Starlark => starter(request.starting_code()),
            Language::Python => python_starter(request.starting_code()),
        };
        let written = rsilab_scenario::init(&dir, &*request, &starter)?;
        let lines: String = written.lines.iter().map(|line| paragraph("", line)).collect();
        Output::new(
            format!("{lines}\nNext: rsilab check {0}, then rsilab run {0} --out STUDY", dir.display()),
            &written,
        )
    }
}
