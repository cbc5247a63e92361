//! Another tool's configuration, read key by key.
//!
//! Invariant: a key that no reader took is named as not honoured, so a new setting upstream is never ignored silently.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use rsilab_input::document::{self, Content, Entry, Node};
use rsilab_input::wording::{is_placeholder, is_unknown, quoted};
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_tasks::command::{self, EvaluatorSource};
use serde_json::Value;

use crate::format::{FreeForm, ModelCalls, ModelSource};
use crate::load;

pub const SECONDS: RangeInclusive<f64> = 0.01..=1e6;
pub const COUNT: RangeInclusive<u64> = 0..=1_000_000_000;

/// What a task's configuration says, in a scenario's terms.
#[derive(Default)]
pub struct Settings {
    pub description: Option<String>,
    pub iterations: u64,
    pub seed: Option<u64>,
    pub timeout: Option<f64>,
    pub evaluator: EvaluatorSource,
    pub models: Vec<ModelSource>,
    pub calls: ModelCalls,
    /// The scenario's `settings`.
    pub improver: FreeForm,
    pub not_honoured: Vec<String>,
    /// Held only so that no file which repeats one is copied.
    pub literal_keys: Vec<String>,
}

impl Settings {
    pub fn set(&mut self, name: &str, value: Option<impl Into<Value>>) {
        self.improver.extend(value.map(|value| (name.into(), value.into())));
    }

    pub fn add_model(&mut self, mut model: ModelSource) {
        load::models::fit_parameters(&mut model);
        let refusal = load::models::host(model.url.as_deref().unwrap_or_default()).err();
        let name = quoted(&model.name);
        match self.models.iter_mut().find(|other| other.name == model.name) {
            _ if model.weight == Some(0.0) => {}
            _ if model.url.is_none() => {
                self.not_honoured
                    .push(format!("the model {name} (it is reached through a program, which rsilab cannot meter)"));
            }
            _ if refusal.is_some() => {
                self.not_honoured
                    .push(format!("the model {name} (its address is malformed, or holds credentials or a query)"));
            }
            Some(other) => {
                if (ModelSource { weight: other.weight, ..model.clone() }) != *other {
                    self.not_honoured.push(format!("the second set of settings for the model {name}"));
                }
                other.weight = Some(other.weight.unwrap_or(1.0) + model.weight.unwrap_or(1.0));
            }
            None => self.models.push(model),
        }
    }
}

fn without_access(value: Value) -> Value {
    // ShinkaEvolve writes a local model as `local/NAME@ADDRESS`.
    let without_address =
        |value: Value| match value.as_str().and_then(|text| text.strip_prefix("local/")?.split_once('@')) {
            Some((name, _)) => name.into(),
            None => value,
        };
    let is_access = |value: &Value| value.as_str().is_some_and(is_access);
    match value {
        Value::Object(fields) => (fields.into_iter().map(|(name, value)| (name, without_address(value))))
            .filter(|(name, value)| !secrets::names_a_key(name) && !is_access(value))
            .map(|(name, value)| (name, without_access(value)))
            .collect(),
        Value::Array(items) => {
            items.into_iter().map(without_address).filter(|item| !is_access(item)).map(without_access).collect()
        }
        other => other,
    }
}

/// Keys go, and a model's address becomes the study's endpoint. A plain word stays bare, and so keeps its type.
fn with_access_replaced(key: &str, node: &Node) -> String {
    let in_quotes = |text: &str| Value::from(text).to_string();
    let is_plain =
        |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "_.+-".contains(it));
    match &node.content {
        Content::Null => "null".into(),
        _ if secrets::names_a_key(key) => in_quotes("unused"),
        Content::Scalar(_) if ["api_base", "base_url"].contains(&key) => in_quotes(&command::model_address()),
        Content::Scalar(text) if is_access(text) => "null".into(),
        Content::Scalar(text) if is_plain(text) && !node.is_quoted => text.clone(),
        Content::Scalar(text) => in_quotes(text),
        Content::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|item| with_access_replaced("", item))).join(", "))
        }
        Content::Map(entries) => {
            let field = |it: &Entry| format!("{}: {}", in_quotes(&it.key), with_access_replaced(&it.key, &it.value));
            format!("{{{}}}", Vec::from_iter(entries.iter().map(field)).join(", "))
        }
    }
}

fn is_access(text: &str) -> bool {
    !text.contains(char::is_whitespace) && text.contains("://") || secrets::line_of_key(text).is_some()
}

/// Paths are keys joined by dots, with a number for an item of a list.
#[derive(Default)]
pub struct Config {
    root: Option<Node>,
    taken: BTreeSet<String>,
    faults: Error,
}

impl Config {
    pub fn read(path: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = files::read_text(path, bounds::DOCUMENT_BYTES)?;
        let mut root = None;
        let mut faults = Error::default();
        document::each_value(path, &text, &mut faults, |node, _| root = Some(node))?;
        match root {
            None => faults.or(Self::default()),
            Some(node) if !node.is_map() => Err(Error::unreadable(
                &node.place,
                "a configuration is a YAML mapping. Name another file with --config.",
            )),
            // A repeated key is no fault in the other tools, where the last one counts.
            root => Ok(Self { root, ..Self::default() }),
        }
    }

    /// Looks at a value without taking it.
    pub fn peek(&self, path: &str) -> Option<&Node> {
        let found = path.split('.').try_fold(self.root.as_ref()?, |node, key| match &node.content {
            Content::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => node.entries().iter().rfind(|entry| entry.key == key).map(|entry| &entry.value),
        });
        found.filter(|node| !matches!(node.content, Content::Null))
    }

    pub fn take<T>(&mut self, path: &str, expected: &str, read: impl FnOnce(&Node) -> Option<T>) -> Option<T> {
        self.taken.insert(path.into());
        let node = self.peek(path)?;
        let value = read(node);
        let place = node.place.clone();
        if value.is_none() {
            self.faults.add(place, format!("`{path}` cannot be read. Write {expected}."));
        }
        value
    }

    /// All of it, for the tool itself when it runs as a rival, without keys and addresses.
    pub fn for_the_tool(&self) -> Option<Value> {
        self.root.as_ref().map(|root| without_access(root.free_form()))
    }

    /// All of it, for an evaluator that reads it, as one line of YAML. It is JSON too, if the file was.
    pub fn for_the_evaluator(&self) -> Option<String> {
        self.root.as_ref().map(|root| with_access_replaced("", root) + "\n")
    }

    pub fn refuse(&mut self, path: &str, cause: &str) {
        let place = self.peek(path).map(|node| node.place.to_string()).unwrap_or_default();
        self.faults.add(place, format!("`{path}` {cause}"));
    }

    /// Takes a key only if its value is what rsilab does anyway.
    pub fn accept(&mut self, path: &str, agrees: impl FnOnce(&Node) -> bool) {
        if self.peek(path).is_some_and(agrees) {
            self.taken.insert(path.into());
        }
    }

    pub fn text(&mut self, path: &str) -> Option<String> {
        let text = self.take(path, "text", |node| node.text().map(|text| text.trim().to_owned()))?;
        if secrets::line_of_key(&text).is_some() {
            self.refuse_key(path);
        }
        Some(text).filter(|text| !text.is_empty())
    }

    pub fn flag(&mut self, path: &str) -> Option<bool> {
        self.take(path, "true or false", Node::flag)
    }

    pub fn number(&mut self, path: &str, range: RangeInclusive<f64>) -> Option<f64> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.take(path, &expected, |node| node.number().filter(|number| range.contains(number)))
    }

    pub fn whole(&mut self, path: &str, range: RangeInclusive<u64>) -> Option<u64> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        let is_whole = |number: &f64| *number >= 0.0 && number.fract() == 0.0 && range.contains(&(*number as u64));
        self.take(path, &expected, |node| node.number().filter(is_whole).map(|number| number as u64))
    }

    pub fn numbers(&mut self, path: &str) -> Option<Vec<f64>> {
        let number = |node: &Node| node.number().filter(|number| number.abs() <= bounds::MAGNITUDE);
        self.take(path, "a list of numbers", |node| node.items().iter().map(number).collect())
    }

    pub fn names(&mut self, path: &str) -> Option<Vec<String>> {
        let name = |node: &Node| node.text().filter(|_| !node.is_blank()).map(|text| text.trim().to_owned());
        self.take(path, "a list of names", |node| node.items().iter().map(name).collect())
    }

    pub fn value(&mut self, path: &str) -> Option<Value> {
        let (value, holds_key) = self.take(path, "a value", |node| {
            let mut named = Error::default();
            secrets::refuse_named_keys(node, &mut named);
            Some((node.free_form(), !named.faults.is_empty()))
        })?;
        if holds_key || secrets::line_of_key(&value.to_string()).is_some() {
            self.refuse_key(path);
        }
        Some(value)
    }

    pub fn mapping(&mut self, path: &str) -> FreeForm {
        self.take(path, "a mapping", |node| node.is_map().then_some(()));
        self.value(path).and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    fn refuse_key(&mut self, path: &str) {
        self.refuse(path, "holds an API key, and would enter the evidence. Remove the key.");
    }

    /// Adds the keys that nobody took to the settings, or gives the faults of those that were taken.
    pub fn finish(self, mut settings: Settings) -> Result<Settings, Error> {
        let mut untaken = Vec::new();
        if let Some(root) = &self.root {
            self.untaken(root, "", &mut untaken);
        }
        settings.not_honoured.splice(..0, untaken);
        settings.description = settings.description.filter(|text| !is_placeholder(text) && !is_unknown(text));
        self.faults.or(settings)
    }

    fn untaken(&self, node: &Node, path: &str, found: &mut Vec<String>) {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
        let is_opened = self.taken.range(prefix.clone()..).next().is_some_and(|key| key.starts_with(&prefix));
        let mut descend = |key: &str, child| self.untaken(child, &format!("{prefix}{key}"), found);
        match &node.content {
            _ if self.taken.contains(path) => {}
            Content::Null => {}
            Content::Map(entries) if is_opened => {
                for entry in entries {
                    descend(&entry.key, &entry.value);
                }
            }
            Content::List(items) if is_opened => {
                for (index, item) in items.iter().enumerate() {
                    descend(&index.to_string(), item);
                }
            }
            _ => found.push(path.escape_debug().to_string()),
        }
    }
}
