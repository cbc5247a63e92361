//! `rsilab init --pool`: reads the table, and proposes the queries, the margin and the failure score.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rsilab_input::Error;
use rsilab_input::table::{Decimal, TableSource, tidy};
use rsilab_input::wording::{count, quoted};
use rsilab_record::Direction;
use serde_json::json;

use super::{Cleaning, Pool, PoolSource, QUERIES_PER_CASE, load};
use crate::Dataset;
use crate::init::{InitRequest, NewSource, Proposal, StarlarkImprover, StartingCode, name_of_copy};

const QUERIES_WITHOUT_GROUPS: u64 = 20;
/// As a part of the standard deviation within a development group.
const MARGIN_IN_DEVIATIONS: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub struct PoolRequest {
    pub file: PathBuf,
    pub group: Vec<String>,
    pub family: Option<String>,
    /// `--one-family`: all groups are related, though no column says so.
    pub one_family: bool,
    pub candidate: Vec<String>,
    /// The outcome's column; for a wide table, only what to call the outcome.
    pub outcome: Option<String>,
    /// Columns that describe a group, and that a program may see.
    pub features: Vec<String>,
    pub wide: bool,
    pub minimize: bool,
    pub queries: Option<u64>,
    pub sheet: Option<String>,
    /// `--header-row`: the row that names the columns, or 0 if none does.
    pub header_row: Option<u32>,
    /// `--decimal`: settles whether `1,234` is above a thousand.
    pub decimal: Option<Decimal>,
    pub cleaning: Cleaning,
    /// `--censored`: texts, each with the number that it counts as.
    pub censored: Vec<(String, f64)>,
}

impl InitRequest for PoolRequest {
    fn read(&self) -> Result<NewSource, Error> {
        let one = |name: &Option<String>| name.as_deref().map(|name| tidy(name).into_owned());
        let all = |names: &[String]| names.iter().map(|name| tidy(name).into_owned()).collect();
        let texts = |texts: &[String]| {
            texts.iter().map(|text| tidy(text).into_owned()).filter(|text| !text.is_empty()).collect()
        };
        let file = name_of_copy(&self.file);
        let section = PoolSource {
            table: TableSource { file, sheet: one(&self.sheet), header_row: self.header_row, decimal: self.decimal },
            wide: self.wide,
            group: all(&self.group),
            family: one(&self.family),
            candidate: all(&self.candidate),
            outcome: one(&self.outcome).filter(|_| !self.wide),
            features: all(&self.features),
            cleaning: Cleaning {
                missing: texts(&self.cleaning.missing),
                data_row: self.cleaning.data_row,
                fill_down: texts(&self.cleaning.fill_down),
                drop: texts(&self.cleaning.drop),
                keep: texts(&self.cleaning.keep),
            },
            censored: censored(&self.censored)?,
        };
        let new = NewSource::new(load::read(&self.file, &section)?, json!(section));
        Ok(NewSource { data_file: Some(self.file.clone()), is_one_family: self.one_family, ..new })
    }

    fn propose(&self, development: &Dataset) -> Result<Proposal, Error> {
        let development: &Pool = development.downcast().expect("it is a part of what `read` gave");
        let grouped = self.wide || !self.group.is_empty();
        let usual = if grouped { QUERIES_PER_CASE } else { QUERIES_WITHOUT_GROUPS };
        if self.queries == Some(0) {
            return Err(Error::new("--queries", "a program needs at least one query on a pool. Give 1 or more."));
        }
        let candidates = development.max_candidates();
        let queries = self.queries.unwrap_or(usual).min(candidates);
        let mut lines = vec![format!("A program may make {} on each group.", count(queries as usize, "query"))];
        if queries == candidates {
            lines.push("That covers every candidate, so there is little to improve. Lower --queries.".into());
        }

        let direction = if self.minimize { Direction::Minimize } else { Direction::Maximize };
        let failure_score = failure_score(development, direction);
        let (margin, reason) = match deviation_within_groups(development) * MARGIN_IN_DEVIATIONS {
            0.0 => (1.0, "only a stand-in, since outcomes do not vary within any development group"),
            exact => (rounded(exact, 1, f64::round), "a tenth of the standard deviation within a development group"),
        };
        lines.push(format!("Proposed margin: {margin}, {reason}. Replace it with the smallest effect that matters."));
        lines.push(format!("A failed case scores {failure_score}, no better than the worst development outcome."));

        let outcome = self.outcome.as_deref().map(tidy).filter(|name| !name.is_empty()).unwrap_or("outcome".into());
        let mut columns: Vec<_> = self.candidate.iter().map(|name| tidy(name)).collect();
        columns.sort();
        let choice = if columns.is_empty() { "candidate".into() } else { columns.join(", ") };
        let best = if self.minimize { "lowest" } else { "highest" };
        let description = format!("Choose the {choice} with the {best} {outcome}.");
        Ok(Proposal {
            description,
            outcome: outcome.into(),
            unit: None,
            direction,
            failure_score: Some(failure_score),
            queries_per_case: queries,
            margin,
            lines,
            examples: Vec::new(),
        })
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

fn censored(pairs: &[(String, f64)]) -> Result<BTreeMap<String, f64>, Error> {
    let mut values = BTreeMap::new();
    for (text, value) in pairs {
        if values.insert(tidy(text).into_owned(), *value).is_some_and(|earlier| earlier != *value) {
            return Err(Error::new("--censored", format!("{} is given two numbers. Give one.", quoted(text))));
        }
    }
    Ok(values)
}

fn failure_score(development: &Pool, direction: Direction) -> f64 {
    let worst = development.outcomes().map(|outcome| direction.signed(outcome)).fold(f64::INFINITY, f64::min);
    if direction == Direction::Maximize && worst >= 0.0 {
        return 0.0;
    }
    direction.signed(rounded(worst, 2, f64::floor).min(worst))
}

/// The pooled standard deviation of outcomes around their group's mean.
fn deviation_within_groups(development: &Pool) -> f64 {
    let mut squares = 0.0;
    let mut freedom = 0.0;
    for group in &development.groups {
        let outcomes: Vec<f64> = group.outcomes().collect();
        // Measured from the first outcome, so that a constant group gives exactly zero.
        let offsets = || outcomes.iter().map(|outcome| outcome - outcomes[0]);
        let mean = offsets().sum::<f64>() / outcomes.len() as f64;
        squares += offsets().map(|offset| (offset - mean).powi(2)).sum::<f64>();
        freedom += outcomes.len() as f64 - 1.0;
    }
    (squares / f64::max(freedom, 1.0)).sqrt()
}

/// To some significant digits, by way of text so that the result prints as short as it reads.
fn rounded(number: f64, digits: i32, round: fn(f64) -> f64) -> f64 {
    if !number.is_normal() {
        return number;
    }
    let exponent = number.abs().log10().floor() as i32 - (digits - 1);
    format!("{}e{exponent}", round(number / 10f64.powi(exponent))).parse().unwrap_or(number)
}
