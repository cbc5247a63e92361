//! The reference method for pools, as a system: it surveys the development families through the broker, picks its
//! acquisition rule by leaving families out, and keeps both in its history.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsilab_ctx::{
    Answer, AttemptInput, CaseInput, Choice, EvaluateRequest, Host, Remembered, Request, Role, RunSettings,
};
use rsilab_record::{Direction, Failure, Features, FileEdit, History, Outcome};
use serde::{Deserialize, Serialize};

use super::bayes::{Acquisition, Prior};
use crate::builtin::files;

/// The program that [`fit`] evaluates, to pay for the outcomes that it learns from.
pub const SURVEY: &str = "survey of the pool, version 1\n";

const FOLDS: usize = 10;
/// Bounds the work of cross-validation, as rows times candidates times rows.
const MAX_CELLS: u64 = 200_000;
const MAX_VALIDATED_ROWS: usize = 400;

/// Outcomes are signed so that higher is better.
#[derive(Serialize, Deserialize)]
struct Fitted {
    acquisition: Acquisition,
    candidates: Vec<Features>,
    rows: Vec<Vec<(usize, f64)>>,
}

pub struct FittedModel {
    prior: Prior,
    acquisition: Acquisition,
}

fn key(candidate: &Features) -> String {
    serde_json::to_string(candidate).unwrap_or_default()
}

impl FittedModel {
    pub fn read(history: &History, catalogue: &[Features]) -> Outcome<Self> {
        let Some(entry) = history.entries().pop() else {
            return Ok(Self { prior: Prior::fit(catalogue, &[]), acquisition: Acquisition::ALL[0] });
        };
        let Fitted { acquisition, mut candidates, rows } = serde_json::from_str(entry.get()).map_err(Failure::error)?;
        // The catalogue's candidates come first, so that its indices hold; those that only development had follow.
        let mut all = catalogue.to_vec();
        let known: HashMap<String, usize> = catalogue.iter().map(key).zip(0..).collect();
        let place = |candidate: Features| {
            known.get(&key(&candidate)).copied().unwrap_or_else(|| {
                all.push(candidate);
                all.len() - 1
            })
        };
        let places: Vec<usize> = candidates.drain(..).map(place).collect();
        let moved = |row: Vec<(usize, f64)>| {
            row.into_iter().filter_map(|(at, outcome)| Some((*places.get(at)?, outcome))).collect()
        };
        let rows: Vec<Vec<(usize, f64)>> = rows.into_iter().map(moved).collect();
        Ok(Self { prior: Prior::fit(&all, &rows.iter().collect::<Vec<_>>()), acquisition })
    }

    pub fn solve(&self, offered: &[u32], direction: Direction, host: &mut dyn Host) -> Outcome<Choice> {
        let offered: Vec<usize> = offered.iter().map(|&index| index as usize).collect();
        let best = self.prior.optimise(self.acquisition, &offered, host.remaining().queries, |position| {
            Ok(host.query(&Choice::Integer(position as i64))?.map(|outcome| direction.signed(outcome)))
        })?;
        Ok(Choice::Integer(best as i64))
    }
}

/// Queries the next slice of the shuffle, which is the same for as long as the seed is.
pub fn survey_case(input: &CaseInput<'_>, host: &mut dyn Host) -> Outcome<Choice> {
    let start: usize = input.history.entries().pop().and_then(|entry| entry.get().parse().ok()).unwrap_or(0);
    let mut found = Choice::Integer(0);
    for index in (start..input.offered.len()).take(host.remaining().queries as usize) {
        let choice = Choice::Integer(index as i64);
        if host.query(&choice)?.is_some() {
            found = choice;
        }
    }
    Ok(found)
}

#[derive(Deserialize)]
struct Traced {
    case: String,
    queries: Vec<TracedQuery>,
}

#[derive(Deserialize)]
struct TracedQuery {
    candidate: Features,
    outcome: Option<f64>,
}

pub fn fit(settings: &RunSettings, input: &AttemptInput, host: &mut dyn Host) -> Outcome<Answer> {
    let step = settings.limits.queries_per_case.max(1);
    let mut allowed = input.remaining.queries.min(settings.limits.history_bytes / 64).min(MAX_CELLS);
    let mut cases = input.cases.clone();
    let mut start = 0;
    input.seed.stream().shuffle(&mut cases);
    // Few cases seen well say more about correlations than many seen once.
    cases.truncate((allowed / (8 * step)).max(1) as usize);
    let mut candidates = Vec::new();
    let mut places = HashMap::new();
    let mut table = BTreeMap::<String, Vec<(usize, f64)>>::new();
    while !cases.is_empty() && cases.len() as u64 * (step + 1) < allowed {
        let history = Some(vec![Remembered::new(&start)?]);
        let request = EvaluateRequest {
            program: files(Role::Program, SURVEY)
                .into_iter()
                .map(|(path, text)| (path, FileEdit::Text(text)))
                .collect(),
            cases: Some(std::mem::take(&mut cases)),
            seed: 0,
            history,
            trace: true,
        };
        let reply = host.call(Request::Evaluate(request))?;
        for Traced { case, queries } in Vec::deserialize(&reply["results"]).map_err(Failure::error)? {
            allowed = allowed.saturating_sub(queries.len() as u64).min(host.remaining().queries);
            cases.extend((queries.len() as u64 == step).then(|| case.clone()));
            for (candidate, outcome) in queries.into_iter().filter_map(|query| Some((query.candidate, query.outcome?)))
            {
                let place = *places.entry(key(&candidate)).or_insert_with(|| {
                    candidates.push(candidate);
                    candidates.len() - 1
                });
                table.entry(case.clone()).or_default().push((place, settings.task.direction.signed(outcome)));
            }
        }
        start += step;
    }
    let family = |case: &String| Ok(host.call(Request::CaseInfo(case.clone()))?["family"].to_string());
    let families: Vec<String> = table.keys().map(family).collect::<Outcome<_>>()?;
    let rows: Vec<_> = table.into_values().collect();
    let acquisition = validate(&candidates, &rows, &families, step)?;
    let entry = Remembered::new(&Fitted { acquisition, candidates, rows })?;
    let hypothesis = Some(format!("acquisition chosen by leaving families out: {acquisition:?}"));
    Ok(Answer { remember: vec![entry], hypothesis, ..Answer::default() })
}

/// The acquisition rule that does best on families left out of the prior. It uses only outcomes already paid for.
fn validate(
    candidates: &[Features],
    rows: &[Vec<(usize, f64)>],
    families: &[String],
    queries: u64,
) -> Outcome<Acquisition> {
    let fold_of: HashMap<&String, usize> =
        families.iter().collect::<BTreeSet<_>>().into_iter().zip((0..FOLDS).cycle()).collect();
    let mut totals = Acquisition::ALL.map(|acquisition| (0.0, acquisition));
    for fold in (0..FOLDS).filter(|_| fold_of.len() > 1) {
        let (held_out, rest): (Vec<_>, Vec<_>) =
            rows.iter().zip(families).partition(|(_, family)| fold_of[family] == fold);
        let prior = Prior::fit(candidates, &rest.into_iter().map(|(row, _)| row).collect::<Vec<_>>());
        for (row, family) in held_out.into_iter().take(MAX_VALIDATED_ROWS / FOLDS) {
            let offered: Vec<usize> = row.iter().map(|(place, _)| *place).collect();
            let relatives = families.iter().filter(|other| *other == family).count() as f64;
            for (total, acquisition) in &mut totals {
                *total += row[prior.optimise(*acquisition, &offered, queries, |position| Ok(Some(row[position].1)))?].1
                    / relatives;
            }
        }
    }
    Ok(totals
        .into_iter()
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map_or(Acquisition::ALL[0], |best| best.1))
}
