//! The values that `init` proposes. Only development material comes in here.

use rsilab_input::Error;
use rsilab_input::table::tidy;
use rsilab_input::wording::count;
use rsilab_record::{Dataset, Direction};

use super::{InitRequest, PoolRequest};
use crate::format::Problem;
use crate::{defaults, source};

pub struct Proposal {
    pub problem: Problem,
    pub queries: u64,
    pub margin: f64,
    pub lines: Vec<String>,
}

impl Proposal {
    pub fn new(request: &InitRequest, development: &Dataset) -> Result<Self, Error> {
        let fixed = |description: &str, outcome: &str, queries, margin| Self {
            problem: problem(description.into(), outcome.into(), Direction::Maximize, 0.0),
            queries,
            margin,
            lines: vec![format!("Proposed margin: {margin} in {outcome}. A failed case scores 0.")],
        };
        Ok(match request {
            InitRequest::Labs => fixed(
                "Find a sequence of +1 and -1 of the given length with the highest merit factor.",
                "merit_factor",
                defaults::LABS_QUERIES,
                defaults::LABS_MARGIN,
            ),
            InitRequest::Answers { .. } => fixed("Answer the question.", "correct", 0, defaults::ANSWERS_MARGIN),
            InitRequest::Pool(request) => Self::for_pool(request, development)?,
        })
    }

    fn for_pool(request: &PoolRequest, development: &Dataset) -> Result<Self, Error> {
        let grouped = request.wide || !request.group.is_empty();
        let usual = if grouped { defaults::POOL_QUERIES } else { defaults::UNGROUPED_POOL_QUERIES };
        if request.queries == Some(0) {
            return Err(Error::new("--queries", "a program needs at least one query on a pool. Give 1 or more."));
        }
        let candidates = source::most_candidates(development);
        let queries = request.queries.unwrap_or(usual).min(candidates);
        let mut lines = vec![format!("A program may make {} on each group.", count(queries as usize, "query"))];
        if queries == candidates {
            lines.push("That covers every candidate, so there is little to improve. Lower --queries.".into());
        }

        let direction = request.direction();
        let failure_score = failure_score(development, direction);
        let (margin, reason) = match deviation_within_groups(development) * defaults::POOL_MARGIN_IN_DEVIATIONS {
            0.0 => (1.0, "only a stand-in, since outcomes do not vary within any development group"),
            exact => (rounded(exact, 1, f64::round), "a tenth of the standard deviation within a development group"),
        };
        lines.push(format!("Proposed margin: {margin}, {reason}. Replace it with the smallest effect that matters."));
        lines.push(format!("A failed case scores {failure_score}, no better than the worst development outcome."));

        let outcome = request.outcome.as_deref().map(tidy).filter(|name| !name.is_empty()).unwrap_or("outcome".into());
        let mut columns: Vec<_> = request.candidate.iter().map(|name| tidy(name)).collect();
        columns.sort();
        let choice = if columns.is_empty() { "candidate".into() } else { columns.join(", ") };
        let best = if request.minimize { "lowest" } else { "highest" };
        let description = format!("Choose the {choice} with the {best} {outcome}.");
        Ok(Self { problem: problem(description, outcome.into(), direction, failure_score), queries, margin, lines })
    }
}

fn problem(description: String, outcome: String, direction: Direction, failure_score: f64) -> Problem {
    Problem {
        description: Some(description),
        outcome,
        unit: None,
        direction,
        failure_score,
        settings: Default::default(),
    }
}

fn failure_score(development: &Dataset, direction: Direction) -> f64 {
    let worst = source::outcomes(development).map(|outcome| direction.signed(outcome)).fold(f64::INFINITY, f64::min);
    if direction == Direction::Maximize && worst >= 0.0 {
        return 0.0;
    }
    direction.signed(rounded(worst, 2, f64::floor).min(worst))
}

/// The pooled standard deviation of outcomes around their group's mean.
fn deviation_within_groups(development: &Dataset) -> f64 {
    let Dataset::Pool(pool) = development else { return 0.0 };
    let mut squares = 0.0;
    let mut freedom = 0.0;
    for group in &pool.groups {
        let outcomes: Vec<f64> = group.cells.iter().flat_map(|cell| &cell.1).copied().collect();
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
