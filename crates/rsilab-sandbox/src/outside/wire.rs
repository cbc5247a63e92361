//! `ctx` as JSON lines: what an outside process may say. docs/languages.md is the reference.

use rsilab_record::{Choice, Cost, Failure, FailureKind, Files, Lines};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use crate::workspace::Chore;
use crate::{Allowance, Answer, Evaluate, ModelRequest, Remembered, Request, TrialRequest};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Answer(Value),
    Error(String),
    Log(Value),
    Ran(Lines),
    Query(Value),
    Neighbours(Value),
    Model(ModelRequest),
    Workspace(Chore),
    CaseInfo(String),
    Evaluate(EvaluateArguments),
    Trial(TrialArguments),
    /// A call whose reply carries the same tag.
    Tagged(Value, Box<Message>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvaluateArguments {
    program: Files,
    cases: Option<Vec<String>>,
    #[serde(default)]
    seed: i64,
    history: Option<Vec<Value>>,
    #[serde(default)]
    trace: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrialArguments {
    improver: Files,
    budget: Value,
    program: Option<Files>,
    history: Option<Vec<Value>>,
    cases: Option<Vec<String>>,
    score_cases: Option<Vec<String>>,
    #[serde(default)]
    seed: i64,
}

pub fn error(message: impl ToString) -> Failure {
    Failure::new(FailureKind::Error, message.to_string())
}

fn entries(values: Vec<Value>) -> Result<Vec<Remembered>, Failure> {
    values.iter().map(|value| Ok(Remembered::New(to_raw_value(value).map_err(error)?.into()))).collect()
}

fn allowance(budget: &Value) -> Result<Allowance, Failure> {
    let amount =
        |value: &Value| value.as_f64().filter(|amount| *amount >= 0.0).map(|amount| (amount as u64).min(Cost::MAX));
    let amount = |value: &Value| {
        amount(value).ok_or_else(|| error(format!("a budget's amounts are numbers from 0 up, not {value}")))
    };
    let Value::Object(amounts) = budget else {
        return Ok(Allowance { queries: Some(amount(budget)?), ..Allowance::default() });
    };
    let whole = amounts.iter().map(|(name, value)| Ok((name.clone(), amount(value)?.into())));
    serde_json::from_value(whole.collect::<Result<Map<_, _>, Failure>>()?.into()).map_err(error)
}

impl Message {
    /// The broker's request, for the messages that are one.
    pub fn request(self) -> Result<Request, Failure> {
        Ok(match self {
            Self::Model(request) => Request::Model(request),
            Self::Workspace(chore) => Request::Chore(chore),
            Self::CaseInfo(id) => Request::CaseInfo(id),
            Self::Evaluate(EvaluateArguments { program, cases, seed, history, trace }) => {
                Request::Evaluate(Evaluate { program, cases, seed, history: history.map(entries).transpose()?, trace })
            }
            Self::Trial(TrialArguments { improver, budget, program, history, cases, score_cases, seed }) => {
                let (budget, history) = (allowance(&budget)?, history.map(entries).transpose()?);
                Request::Trial(TrialRequest { improver, budget, program, history, cases, score_cases, seed })
            }
            _ => return Err(error("only a program can query the judge")),
        })
    }
}

pub fn answer(value: Value) -> Result<Answer, Failure> {
    let fields: Option<Map<String, Value>> =
        serde_json::from_value(value).map_err(|_| error("`improve` must return a dict or None"))?;
    let mut answer = Answer::default();
    for (key, value) in fields.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let files = |value| {
            serde_json::from_value(value).map_err(|_| error(format!("`{key}` must be a dict from path to text")))
        };
        let list = |value| {
            serde_json::from_value(value)
                .map_err(|_| error(format!("`{key}` must be a list of entries")))
                .and_then(entries)
        };
        let words = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match key.as_str() {
            "program" => answer.program = Some(files(value)?),
            "improver" => answer.improver = Some(files(value)?),
            "history" => answer.history = Some(list(value)?),
            "remember" => answer.remember = list(value)?,
            "parent" => answer.parent = Some(words(value)),
            "hypothesis" => answer.hypothesis = Some(words(value)),
            "failure" => answer.failure = Some(words(value)),
            _ => answer.unknown.push(key),
        }
    }
    Ok(answer)
}

pub fn choice(value: Value) -> Result<Choice, Failure> {
    Choice::from_json(value)
        .ok_or_else(|| error("what goes to the judge must be an index, a sequence or an answer, not None"))
}
