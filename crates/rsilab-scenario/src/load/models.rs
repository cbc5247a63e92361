//! The language models of a scenario, divided into what the plan holds and how this machine reaches them.
//!
//! Invariant: no address or key variable enters the plan, and no call goes to a service that the user did not name.

use rsilab_input::document::Node;
use rsilab_input::wording::quoted;
use rsilab_input::{Error, secrets};
use rsilab_record::{Api, Cost, Endpoint, Model, Models};

use super::Overrides;
use crate::defaults;
use crate::format::{Controls, ModelSource};

const MODELS: &str = "controls_and_total_resources.models";
const MAX_COST: &str = "controls_and_total_resources.model_calls.most_cost";

pub(super) struct ModelSetup {
    pub models: Option<Models>,
    pub endpoints: Vec<Endpoint>,
    pub concurrency: u32,
    /// The cap of a lineage, or 0 for none.
    pub money: u64,
}

impl ModelSetup {
    pub fn read(root: &Node, controls: &Controls, overrides: &Overrides, faults: &mut Error) -> Self {
        let calls = controls.model_calls.clone().unwrap_or_default();
        let place = |name: &str, key: &str| {
            let mut listed = root.get(MODELS).map_or(&[][..], Node::items).iter();
            let own = listed.find(|node| node.get("name").and_then(Node::text).map(str::trim) == Some(name));
            own.map_or("--model".into(), |node| node.place_of(key))
        };
        // Also those that the command line replaces, since the scenario's text enters the evidence.
        for (index, model) in controls.models.iter().enumerate() {
            if let Some(Err(cause)) = model.url.as_deref().map(host) {
                faults.add(place(&model.name, "url"), cause);
            }
            if model.key_variable.as_deref().is_some_and(|name| !secrets::is_variable(name)) {
                let cause = "`key_variable` is the name of an environment variable, never the key itself.";
                faults.add(place(&model.name, "key_variable"), format!("{cause} Write one like MY_API_KEY."));
            }
            if controls.models[..index].iter().any(|earlier| earlier.name == model.name) {
                faults.add(
                    root.place_of(MODELS),
                    format!("the model {} is listed twice. Keep one.", quoted(&model.name)),
                );
            }
        }
        let mut choices = Vec::new();
        let mut endpoints = Vec::new();
        for model in overridden(&controls.models, overrides, faults) {
            let url = model.url.as_deref().or(model.api.map(defaults::url)).unwrap_or_else(|| {
                let hint = "Give its `url` or --model-url, or write `api: openai` or `api: anthropic` for the maker's.";
                faults.add(
                    place(&model.name, "url"),
                    format!("the model {} has no address. {hint}", quoted(&model.name)),
                );
                ""
            });
            let api = model.api.unwrap_or(if is_anthropic(url) { Api::Anthropic } else { Api::Openai });
            endpoints.push(Endpoint {
                url: url.trim_end_matches('/').into(),
                key_variable: model.key_variable.unwrap_or(Endpoint::usual(api).key_variable),
                timeout_seconds: calls.timeout_seconds,
                retries: calls.retries,
            });
            let ModelSource { name, weight, parameters, input_price, output_price, cached_input_price, .. } = model;
            choices.push(Model {
                name,
                weight: weight.unwrap_or(1.0),
                api,
                parameters,
                input_price,
                output_price,
                cached_input_price,
            });
        }
        let cap = overrides.cost.map(|cost| (cost, "--cost".to_owned()));
        let cap = cap.or_else(|| Some((calls.max_cost?, root.place_of(MAX_COST))));
        let money = cap.and_then(|(cost, place)| faults.keep(money(cost, &choices, &place))).unwrap_or(0);
        let mut allowed_fields = overrides.allowed_fields.clone();
        allowed_fields.sort();
        let tokens_per_case = calls.tokens_per_case;
        let models = (!choices.is_empty()).then_some(Models { choices, tokens_per_case, allowed_fields });
        Self { models, endpoints, concurrency: calls.concurrency, money }
    }

    /// The cap of a budget in which the user wrote `typed`, or left it to be `auto`.
    pub fn tokens(&self, typed: Option<u64>, auto: u64, place: &str, faults: &mut Error) -> u64 {
        if self.models.is_none() {
            return typed.unwrap_or(0);
        }
        if typed == Some(0) {
            faults.add(place, "there is a model, but the budget has 0 tokens. Write `tokens: auto`, or a number.");
        }
        typed.unwrap_or(auto)
    }
}

fn overridden(listed: &[ModelSource], overrides: &Overrides, faults: &mut Error) -> Vec<ModelSource> {
    let mut models = listed.to_vec();
    if let Some(name) = overrides.model.as_deref().map(str::trim) {
        if name.is_empty() || secrets::line_of_key(name).is_some() {
            faults.add("--model", "this is no model's name. Give the name that the server uses.");
            return models;
        }
        let mut unlisted = ModelSource { name: name.into(), ..ModelSource::default() };
        if let Some(first) = listed.first().cloned() {
            unlisted.parameters = first.parameters;
            fit_parameters(&mut unlisted);
            // With no other address it is served where the first is.
            if overrides.model_url.is_none() {
                (unlisted.api, unlisted.url, unlisted.key_variable) = (first.api, first.url, first.key_variable);
            }
        }
        models = vec![listed.iter().find(|model| model.name == name).cloned().unwrap_or(unlisted)];
    }
    if let Some(url) = overrides.model_url.as_deref().map(str::trim) {
        if let Err(cause) = host(url) {
            faults.add("--model-url", cause);
        }
        if models.is_empty() {
            faults.add("--model-url", "the scenario lists no model. Name one with --model.");
        }
        for model in &mut models {
            model.api = model.api.filter(|_| !is_anthropic(url));
            model.url = Some(url.into());
        }
    }
    models
}

fn money(cost: f64, models: &[Model], place: &str) -> Result<u64, Error> {
    if let Some(model) = models.iter().find(|model| model.input_price.and(model.output_price).is_none()) {
        let hint = "List it in the scenario with `input_price` and `output_price`, or cap tokens instead.";
        return Err(Error::new(
            place,
            format!("a cost cannot be kept without the prices of {}. {hint}", quoted(&model.name)),
        ));
    }
    match (cost * Cost::MONEY_SCALE) as u64 {
        0 => Err(Error::new(place, "this pays for no call. Raise it.")),
        money => Ok(if models.is_empty() { 0 } else { money.min(Cost::MAX - 1) }),
    }
}

/// For parameters that were written for another model, or for several at once.
pub fn fit_parameters(model: &mut ModelSource) {
    if ["gpt-3", "gpt-4", "claude-"].iter().any(|start| model.name.starts_with(start)) {
        model.parameters.remove("reasoning_effort");
    }
    if rsilab_record::is_reasoning_model(&model.name) {
        model.parameters.retain(|name, _| name != "temperature" && name != "top_p");
        let limit = model.parameters.remove("max_tokens");
        model.parameters.extend(limit.map(|limit| ("max_completion_tokens".to_owned(), limit)));
    }
}

fn is_anthropic(url: &str) -> bool {
    host(url).is_ok_and(|host| host.eq_ignore_ascii_case("api.anthropic.com"))
}

/// The host of a model's address, or why the address is refused. The cause never quotes it, as it may hold a key.
pub fn host(url: &str) -> Result<&str, &'static str> {
    const MALFORMED: &str = "this is not a model's address. Write one like http://127.0.0.1:8080/v1.";
    let (scheme, rest) = url.split_once("://").ok_or(MALFORMED)?;
    // Azure's is the one query that is known to hold no key.
    let is_version =
        |version: &str| version.len() <= 24 && version.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    let rest =
        rest.split_once("?api-version=").filter(|(_, version)| is_version(version)).map_or(rest, |(rest, _)| rest);
    if rest.contains(['@', '?', '#']) || secrets::line_of_key(rest).is_some() {
        return Err("an address cannot hold credentials or a query. Remove them, and name the key in `key_variable`.");
    }
    let authority = rest.split('/').next().unwrap_or(rest);
    let (host, port) = authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, "0"));
    let is_web = ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    let is_plain = rest.chars().all(|letter| letter.is_ascii_graphic() && !"\\<>{}\"".contains(letter));
    if is_web && is_plain && !host.is_empty() && port.parse::<u16>().is_ok() { Ok(host) } else { Err(MALFORMED) }
}
