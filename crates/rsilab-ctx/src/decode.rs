//! From a language's own values to requests and answers. docs/languages.md has the same shapes as JSON.

use rsilab_record::{CodeEdit, Cost, Failure, File, FileEdit, Outcome};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::{Answer, EvaluateRequest, ModelRequest, Remembered, Request, TrialBudget, TrialRequest};

/// The calls that cost something, and that a probe compares.
pub const CHARGED_CALLS: &[&str] = &["evaluate", "trial", "model"];

/// A value that a program or an improver hands over, as its language holds it.
pub trait Argument: Sized {
    fn is_none(&self) -> bool;
    /// As Python calls it.
    fn type_name(&self) -> &'static str;
    fn into_json(self) -> Outcome<Value>;
    /// `None` unless it is a dict whose keys are strings.
    fn into_members(self) -> Option<Vec<(String, Self)>>;
    /// `None` unless it is a list. A language that can tell an entry of `ctx.history` need not copy it.
    fn into_entries(self) -> Option<Outcome<Vec<Remembered>>>;
    /// Any value as words for the record.
    fn into_text(self) -> String;
}

impl Request {
    pub fn decode(call: &str, argument: impl Argument) -> Outcome<Self> {
        match call {
            "evaluate" => NamedArguments::new(call, argument)?.read(evaluate),
            "trial" => NamedArguments::new(call, argument)?.read(trial),
            "model" => NamedArguments::new(call, argument)?.read(model),
            "case_info" => typed("`id`", "a case's id", argument).map(Self::CaseInfo),
            "workspace" => {
                let operation = serde_json::from_value(argument.into_json()?);
                operation.map(Self::Workspace).map_err(|cause| Failure::error(format!("in the workspace: {cause}")))
            }
            _ => Err(Failure::error(format!("`ctx` has no call {call:?}"))),
        }
    }
}

impl Answer {
    pub fn decode(returned: impl Argument) -> Outcome<Self> {
        let mut answer = Self::default();
        if returned.is_none() {
            return Ok(answer);
        }
        for (key, value) in members("what `improve` returns", "a dict or None", returned)? {
            match key.as_str() {
                _ if value.is_none() => {}
                "program" => answer.program = Some(code("`program`", value)?),
                "improver" => answer.improver = Some(code("`improver`", value)?),
                "history" => answer.history = Some(entries("`history`", value)?),
                "remember" => answer.remember = entries("`remember`", value)?,
                "parent" => answer.parent = Some(value.into_text()),
                "hypothesis" => answer.hypothesis = Some(value.into_text()),
                "failure" => answer.failure = Some(value.into_text()),
                _ => answer.unknown.push(key),
            }
        }
        Ok(answer)
    }
}

fn evaluate<A: Argument>(arguments: &mut NamedArguments<'_, A>) -> Outcome<Request> {
    Ok(Request::Evaluate(EvaluateRequest {
        program: arguments.required("program", code)?,
        cases: arguments.optional("cases", case_ids)?,
        seed: arguments.optional("seed", seed)?.unwrap_or(0),
        history: arguments.optional("history", entries)?,
        trace: arguments.optional("trace", |what, value| typed(what, "True or False", value))?.unwrap_or(false),
    }))
}

fn trial<A: Argument>(arguments: &mut NamedArguments<'_, A>) -> Outcome<Request> {
    Ok(Request::Trial(TrialRequest {
        improver: arguments.required("improver", code)?,
        budget: arguments.required("budget", |_, value| budget(value.into_json()?))?,
        program: arguments.optional("program", code)?,
        history: arguments.optional("history", entries)?,
        cases: arguments.optional("cases", case_ids)?,
        score_cases: arguments.optional("score_cases", case_ids)?,
        seed: arguments.optional("seed", seed)?.unwrap_or(0),
    }))
}

fn model<A: Argument>(arguments: &mut NamedArguments<'_, A>) -> Outcome<Request> {
    Ok(Request::Model(ModelRequest {
        messages: arguments.required("messages", |_, value| value.into_json())?,
        model: arguments.optional("model", |what, value| typed(what, "a model's name", value))?,
        parameters: arguments.optional("parameters", |what, value| typed(what, "a dict", value))?.unwrap_or_default(),
    }))
}

/// A call's arguments by name, less those that have been read.
struct NamedArguments<'a, A> {
    call: &'a str,
    unread: Vec<(String, A)>,
}

impl<'a, A: Argument> NamedArguments<'a, A> {
    fn new(call: &'a str, arguments: A) -> Outcome<Self> {
        Ok(Self { call, unread: members("a call's arguments", "a dict", arguments)? })
    }

    fn read(mut self, read: fn(&mut Self) -> Outcome<Request>) -> Outcome<Request> {
        let request = read(&mut self)?;
        match self.unread.first() {
            Some((name, _)) => Err(Failure::error(format!("`{}` has no argument {name:?}", self.call))),
            None => Ok(request),
        }
    }

    fn optional<T>(&mut self, name: &str, convert: impl FnOnce(&str, A) -> Outcome<T>) -> Outcome<Option<T>> {
        let position = self.unread.iter().position(|(given, _)| given == name);
        let value = position.map(|position| self.unread.swap_remove(position).1);
        value.filter(|value| !value.is_none()).map(|value| convert(&format!("`{name}`"), value)).transpose()
    }

    fn required<T>(&mut self, name: &str, convert: impl FnOnce(&str, A) -> Outcome<T>) -> Outcome<T> {
        self.optional(name, convert)?.ok_or_else(|| Failure::error(format!("`{}` needs `{name}`", self.call)))
    }
}

fn wrong_type(what: &str, expected: &str, found: &str) -> Failure {
    Failure::error(format!("{what} must be {expected}, not {found}"))
}

fn typed<T: DeserializeOwned>(what: &str, expected: &str, value: impl Argument) -> Outcome<T> {
    let found = value.type_name();
    serde_json::from_value(value.into_json()?).map_err(|_| wrong_type(what, expected, found))
}

fn members<A: Argument>(what: &str, expected: &str, value: A) -> Outcome<Vec<(String, A)>> {
    let found = match value.type_name() {
        "dict" => "one with a key that is no string",
        other => other,
    };
    value.into_members().ok_or_else(|| wrong_type(what, expected, found))
}

fn entries(what: &str, value: impl Argument) -> Outcome<Vec<Remembered>> {
    let found = value.type_name();
    value.into_entries().ok_or_else(|| wrong_type(what, "a list of entries", found))?
}

fn case_ids(what: &str, value: impl Argument) -> Outcome<Vec<String>> {
    let wrong = |found: &Value| wrong_type(what, "a list of case ids", found.type_name());
    let id = |item| match item {
        Value::String(id) => Ok(id),
        other => Err(wrong(&other)),
    };
    match value.into_json()? {
        Value::Array(items) => items.into_iter().map(id).collect(),
        other => Err(wrong(&other)),
    }
}

/// The record holds larger numbers only roughly.
fn seed(_: &str, value: impl Argument) -> Outcome<i64> {
    let seed = value.into_json()?.as_i64().filter(|seed| seed.unsigned_abs() <= Cost::MAX);
    seed.ok_or_else(|| Failure::error("a seed must be a whole number within ±(2^53 - 1)"))
}

fn code(what: &str, value: impl Argument) -> Outcome<CodeEdit> {
    const EXPECTED: &str = "a dict from path to text, such as ctx.program";
    let mut edit = CodeEdit::new();
    for (path, file) in members(what, EXPECTED, value)? {
        let file_edit = match file.into_json()? {
            Value::String(text) => FileEdit::Text(text),
            Value::Null => FileEdit::Delete,
            described @ Value::Object(_) => {
                let file = serde_json::from_value::<File>(described);
                FileEdit::Replace(file.map_err(|cause| Failure::error(format!("{path:?} in {what}: {cause}")))?)
            }
            other => return Err(wrong_type(what, EXPECTED, other.type_name())),
        };
        edit.insert(path, file_edit);
    }
    Ok(edit)
}

/// A bare number is one of queries.
fn budget(value: Value) -> Outcome<TrialBudget> {
    let amount = |value: &Value| match value.as_f64() {
        Some(amount) if amount >= 0.0 => Ok(Some((amount as u64).min(Cost::MAX))),
        _ => Err(Failure::error(format!("a budget's amounts are numbers from 0 up, not {value}"))),
    };
    let mut budget = TrialBudget::default();
    let Value::Object(amounts) = value else {
        return Ok(TrialBudget { queries: amount(&value)?, ..budget });
    };
    for (name, value) in &amounts {
        match name.as_str() {
            "queries" => budget.queries = amount(value)?,
            "steps" => budget.steps = amount(value)?,
            "tokens" => budget.tokens = amount(value)?,
            "attempts" => budget.attempts = amount(value)?,
            _ => return Err(Failure::error(format!("a budget has queries, steps, tokens and attempts, not {name:?}"))),
        }
    }
    Ok(budget)
}

impl Remembered {
    pub fn new(entry: &impl serde::Serialize) -> Outcome<Self> {
        Ok(Self::New(to_raw_value(entry).map_err(Failure::error)?.into()))
    }
}

impl Argument for Value {
    fn is_none(&self) -> bool {
        self.is_null()
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "None",
            Self::Bool(_) => "bool",
            Self::Number(number) if number.is_f64() => "float",
            Self::Number(_) => "int",
            Self::String(_) => "string",
            Self::Array(_) => "list",
            Self::Object(_) => "dict",
        }
    }

    fn into_json(self) -> Outcome<Value> {
        Ok(self)
    }

    fn into_members(self) -> Option<Vec<(String, Self)>> {
        if let Self::Object(members) = self { Some(members.into_iter().collect()) } else { None }
    }

    fn into_entries(self) -> Option<Outcome<Vec<Remembered>>> {
        Some(self.as_array()?.iter().map(Remembered::new).collect())
    }

    fn into_text(self) -> String {
        match self {
            Self::String(text) => text,
            other => other.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_faulty_call_is_refused_with_the_argument_and_what_it_should_be() {
        for (call, argument, message) in [
            ("evaluate", json!([]), "a call's arguments must be a dict, not list"),
            ("evaluate", json!({}), "`evaluate` needs `program`"),
            ("evaluate", json!({ "program": "x" }), "`program` must be a dict from path to text"),
            ("evaluate", json!({ "program": { "a": 1 } }), "such as ctx.program, not int"),
            ("evaluate", json!({ "program": { "a": { "base64": "!" } } }), "\"a\" in `program`: bad base64"),
            ("evaluate", json!({ "program": {}, "case": ["a"] }), "`evaluate` has no argument \"case\""),
            ("evaluate", json!({ "program": {}, "cases": [1] }), "`cases` must be a list of case ids, not int"),
            ("evaluate", json!({ "program": {}, "seed": 1u64 << 53 }), "a seed must be a whole number"),
            ("evaluate", json!({ "program": {}, "history": {} }), "`history` must be a list of entries, not dict"),
            ("trial", json!({ "improver": {}, "budget": -1 }), "numbers from 0 up, not -1"),
            ("trial", json!({ "improver": {}, "budget": { "money": 1 } }), "and attempts, not \"money\""),
            ("workspace", json!({ "run": { "argv": "ls" } }), "in the workspace: invalid type"),
            ("score", json!({}), "`ctx` has no call \"score\""),
        ] {
            let failure = Request::decode(call, argument).unwrap_err();
            assert!(failure.message.contains(message), "{message:?} is not in {:?}", failure.message);
        }
    }

    #[test]
    fn none_stands_for_an_argument_that_was_left_out() {
        let arguments = json!({ "improver": { "a": "x", "b": null }, "budget": 7.9, "cases": null, "seed": null });
        let Ok(Request::Trial(trial)) = Request::decode("trial", arguments) else { panic!("not a trial") };
        assert_eq!(trial.budget, TrialBudget { queries: Some(7), ..TrialBudget::default() });
        assert_eq!((trial.cases, trial.seed), (None, 0));
        assert_eq!(Vec::from_iter(trial.improver.into_values()), [FileEdit::Text("x".into()), FileEdit::Delete]);
    }
}
