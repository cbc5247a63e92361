//! A request, in one form for every server.

use rsilab_record::{Api, Model, is_reasoning_model};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::content::{check_content, check_tools};
use crate::{Format, anthropic, openai, reasoning, responses};

/// What `ctx.model` may set. The rest could multiply the cost, or change what the gateway has to parse.
const CALLERS_PARAMETERS: [&str; 11] = [
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_completion_tokens",
    "seed",
    "stop",
    "tools",
    "tool_choice",
    "response_format",
    "reasoning_effort",
];
const LENGTH_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
pub(crate) const BYTES_PER_TOKEN: usize = 4;
/// An image costs about as much as this many bytes of text, whatever its own size.
const IMAGE_BYTES: usize = 4000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub model: String,
    pub messages: Vec<Value>,
    pub parameters: Map<String, Value>,
    /// That of a client's own request, which is passed through. Without it the prompt is `ctx.model`'s, in the form of
    /// chat completions, and is translated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
}

impl Prompt {
    /// For `ctx.model`. The error says what the caller got wrong.
    pub fn new(model: &Model, messages: Value, parameters: Map<String, Value>) -> Result<Self, String> {
        let messages = match messages {
            Value::String(text) => vec![json!({ "role": "user", "content": text })],
            Value::Array(list) if !list.is_empty() && list.iter().all(|message| message["role"].is_string()) => list,
            _ => return Err("`messages` must be a string, or a list of dicts with a role and content".to_owned()),
        };
        if let Some(name) = parameters.keys().find(|name| !CALLERS_PARAMETERS.contains(&name.as_str())) {
            return Err(format!("a call may set {}, but not {name}", CALLERS_PARAMETERS.join(", ")));
        }
        let lacking = match model.api {
            Api::Openai => &[][..],
            Api::Anthropic => &anthropic::LACKS,
            Api::Responses => &responses::LACKS,
        };
        if let Some(name) = lacking.iter().find(|name| parameters.contains_key(**name)) {
            return Err(format!("the API of the model {} has no `{name}`; leave it out", model.name));
        }
        check_tools(parameters.get("tools"))?;
        messages.iter().try_for_each(check_content)?;
        let parameters = over_the_models(model, parameters, Format::Chat, true);
        Ok(Self { model: model.name.clone(), messages, parameters, format: None })
    }

    pub(crate) fn format(&self, model: &Model) -> Format {
        self.format.unwrap_or(Format::of(model.api))
    }

    /// What is sent.
    pub(crate) fn body(&self, model: &Model) -> Value {
        let mut body = self.translated(model);
        if let Some(fields) = body.as_object_mut().filter(|_| is_reasoning_model(&model.name)) {
            // A caller need not know which model it gets. What the scenario itself sets for this one is meant.
            let mut remove = |name: &str| if model.parameters.contains_key(name) { None } else { fields.remove(name) };
            remove("temperature");
            remove("top_p");
            if self.format(model) == Format::Chat
                && let Some(limit) = remove("max_tokens")
            {
                fields.insert("max_completion_tokens".into(), limit);
            }
        }
        body
    }

    fn translated(&self, model: &Model) -> Value {
        let Some(format) = self.format else {
            return match model.api {
                Api::Openai => openai::request(self),
                Api::Anthropic => anthropic::request(self),
                Api::Responses => responses::request(self),
            };
        };
        let mut body = Value::Object(self.parameters.clone());
        body["model"] = json!(self.model);
        if format == Format::Responses {
            body[format.input_field()] = responses::without_references(&self.messages).into();
            body["store"] = false.into();
        } else if format != Format::Embeddings {
            body[format.input_field()] = json!(self.messages);
        }
        body
    }

    /// As a record holds it.
    pub fn without_reasoning(&self) -> Self {
        let mut prompt = self.clone();
        prompt.messages.iter_mut().for_each(reasoning::blank);
        prompt
    }

    /// An estimate, from the lengths of its texts.
    pub fn input_tokens(&self) -> u64 {
        let beside = ["system", "instructions", "input", "tools"].into_iter().filter_map(|it| self.parameters.get(it));
        let contents = self.messages.iter().map(|message| message.get("content").unwrap_or(message));
        contents.chain(beside).map(text_bytes).sum::<usize>().div_ceil(BYTES_PER_TOKEN) as u64
    }

    /// How many replies it asks for.
    pub fn replies(&self) -> u64 {
        self.parameters.get("n").and_then(Value::as_u64).unwrap_or(1)
    }

    /// For each reply.
    pub(crate) fn length_limit(&self) -> Option<u64> {
        LENGTH_LIMITS.iter().find_map(|name| self.parameters.get(*name)?.as_u64())
    }
}

/// A call's parameters replace the model's own, which it gets only if it `inherits` them. It can only lower the model's
/// limit on a reply's length.
pub(crate) fn over_the_models(
    model: &Model,
    mut parameters: Map<String, Value>,
    format: Format,
    inherits: bool,
) -> Map<String, Value> {
    let names = format.length_limits();
    if let Some((name, ceiling)) = LENGTH_LIMITS.iter().find_map(|name| model.parameters.get_key_value(*name))
        && let Some(usual_name) = names.first()
    {
        // Some servers read 0 or -1 as no limit at all.
        let is_lower = |asked: &Value| asked.as_f64() >= Some(1.0) && asked.as_f64() <= ceiling.as_f64();
        let asked = names.iter().filter_map(|name| parameters.remove(*name)).filter(is_lower).last();
        let name = if names.contains(&name.as_str()) { name.as_str() } else { usual_name };
        parameters.insert(name.to_owned(), asked.unwrap_or_else(|| ceiling.clone()));
    }
    for (name, value) in model.parameters.iter().filter(|(name, _)| inherits && !LENGTH_LIMITS.contains(&name.as_str()))
    {
        parameters.entry(name).or_insert_with(|| value.clone());
    }
    parameters
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) if text.starts_with("data:") => text.len().min(IMAGE_BYTES),
        Value::Object(_) if value["type"] == "base64" => IMAGE_BYTES,
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => 0,
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn model(api: &str, parameters: Value) -> Model {
        serde_json::from_value(json!({ "name": "m", "api": api, "weight": 1.0, "parameters": parameters })).unwrap()
    }

    #[test]
    fn a_call_can_only_lower_the_limit_on_a_replys_length() {
        let model = model("openai", json!({ "max_tokens": 50 }));
        for name in Format::Chat.length_limits() {
            for (asked, sent) in [(json!(20), 20), (json!(51), 50), (json!(-1), 50), (json!(0), 50), (json!(null), 50)]
            {
                let prompt = Prompt::new(&model, json!("Hello"), Map::from_iter([(name.to_string(), asked)])).unwrap();
                assert_eq!(Value::Object(prompt.parameters), json!({ "max_tokens": sent }));
            }
        }
    }

    #[test]
    fn a_reasoning_model_gets_only_what_it_takes_or_the_scenario_sets() {
        let asked = json!({ "temperature": 0.5, "top_p": 0.9, "max_tokens": 9 });
        for (name, own, sent) in [
            ("o3", json!({}), json!({ "max_completion_tokens": 9 })),
            ("openai/GPT-5.1-mini", json!({ "top_p": 1 }), json!({ "max_completion_tokens": 9, "top_p": 0.9 })),
            ("o1mo", json!({}), asked.clone()),
        ] {
            let model = Model { name: name.into(), ..model("openai", own) };
            let prompt = Prompt::new(&model, json!("Hello"), asked.as_object().unwrap().clone()).unwrap();
            for format in [None, Some(Format::Chat)] {
                let mut body = Prompt { format, ..prompt.clone() }.body(&model);
                body.as_object_mut().unwrap().retain(|field, _| field != "model" && field != "messages");
                assert_eq!(body, sent, "{name}");
            }
        }
    }

    #[test]
    fn a_parameter_that_the_api_lacks_is_refused_by_name() {
        let seed = || Map::from_iter([("seed".to_owned(), json!(1))]);
        assert!(Prompt::new(&model("openai", json!({})), json!("Hello"), seed()).is_ok());
        for api in ["anthropic", "responses"] {
            assert!(Prompt::new(&model(api, json!({})), json!("Hello"), seed()).unwrap_err().contains("no `seed`"));
        }
    }
}
