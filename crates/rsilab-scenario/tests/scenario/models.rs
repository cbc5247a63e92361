use rsilab_record::Api::{Anthropic, Openai};
use rsilab_record::FindingCode::InvalidFormat;
use rsilab_scenario::*;
use serde_json::json;

use crate::fixture::*;

const TWO: &str =
    "[{name: small, url: 'http://127.0.0.1:1/v1/', key_variable: OWN_KEY, input_price: 1, output_price: 4,
    parameters: {temperature: 0.5, stop: ['1', 007], logprobs: false}},
    {name: large, api: anthropic, weight: 3, input_price: 2, output_price: 10}]";

fn with_models(models: &str) -> Lab {
    let lab = Lab::with_pool();
    lab.edit("models: []", &format!("models: {models}"));
    lab
}

fn overridden(lab: &Lab, model: Option<&str>, url: Option<&str>) -> Result<Package, Error> {
    load(&lab.dir(), &Overrides { model: model.map(Into::into), model_url: url.map(Into::into), ..Default::default() })
}

#[test]
fn how_a_model_is_reached_stays_out_of_the_plan() {
    let lab = with_models(TWO);
    let Package { plan, access, .. } = lab.load().unwrap();
    let reached: Vec<_> = access.endpoints.iter().map(|own| (&*own.url, &*own.key_variable, own.retries)).collect();
    assert_eq!(
        reached,
        [("http://127.0.0.1:1/v1", "OWN_KEY", 3), ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", 3)]
    );
    let choices = &plan.models.as_ref().unwrap().choices;
    assert_eq!([0, 1].map(|at| (choices[at].api, choices[at].weight)), [(Openai, 1.0), (Anthropic, 3.0)]);
    assert_eq!(json!(choices[0].parameters), json!({"temperature": 0.5, "stop": ["1", "007"], "logprobs": false}));

    lab.edit(":1/v1", ":2/v1")
        .edit("OWN_KEY", "OTHER")
        .edit("  tuning:", "  model_calls: {timeout_seconds: 5}\n  tuning:");
    let moved = lab.load().unwrap();
    assert_eq!((moved.plan, moved.access.endpoints[1].timeout_seconds), (plan, 5.0));
}

#[test]
fn tokens_follow_the_model_and_money_has_its_own_cap() {
    let tokens = |lab: &Lab| lab.load().map(|own| (own.plan.budget.tokens, own.plan.ability.unwrap().budget.tokens));
    assert_eq!(tokens(&Lab::with_pool()), Ok((0, 0)));
    let lab = with_models(TWO);
    assert_eq!(tokens(&lab), Ok((24 * 20_000, 2 * 20_000)));
    lab.edit("  tuning:", "  model_calls: {most_cost: 1.5}\n  tuning:");
    assert_eq!(lab.load().unwrap().plan.budget.money, 1_500_000_000);
    assert_says(overridden(&lab, Some("unpriced"), None), &["without the prices of \"unpriced\""]);
    assert_says(tokens(lab.edit("tokens: auto", "tokens: 0")), &["0 tokens", "scenario.yaml:"]);
}

#[test]
fn the_command_line_replaces_or_repoints_the_models() {
    const LOCAL: &str = "http://127.0.0.1:9/v1";
    const MAKER: &str = "https://api.anthropic.com/v1";
    let lab = with_models(TWO);
    for (model, url, expected) in [
        (Some("large"), None, vec![("large", Anthropic, 0, MAKER, "ANTHROPIC_API_KEY")]),
        (Some("new"), None, vec![("new", Openai, 3, "http://127.0.0.1:1/v1", "OWN_KEY")]),
        (Some("new"), Some(LOCAL), vec![("new", Openai, 3, LOCAL, "OPENAI_API_KEY")]),
        (Some("new"), Some(MAKER), vec![("new", Anthropic, 3, MAKER, "ANTHROPIC_API_KEY")]),
        (
            None,
            Some(LOCAL),
            vec![("small", Openai, 3, LOCAL, "OWN_KEY"), ("large", Anthropic, 0, LOCAL, "ANTHROPIC_API_KEY")],
        ),
    ] {
        let Package { plan, access, .. } = overridden(&lab, model, url).unwrap();
        let models = plan.models.unwrap().choices;
        let pairs = models.iter().zip(&access.endpoints);
        let found = pairs.map(|(own, at)| (&*own.name, own.api, own.parameters.len(), &*at.url, &*at.key_variable));
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
    let plain = Lab::with_pool();
    assert_says(overridden(&plain, Some("new"), None), &["--model:", "has no address"]);
    assert_says(overridden(&plain, None, Some(LOCAL)), &["lists no model"]);
    assert_says(overridden(&plain, Some("new"), Some("127.0.0.1:9")), &["--model-url", "not a model's address"]);
}

#[test]
fn a_key_is_refused_and_never_quoted() {
    let shaped = format!("sk-{}hunter2", "a1".repeat(10));
    for (models, part) in [
        ("[{name: m}]".into(), "has no address"),
        ("[{name: m, api: openai}, {name: m, api: openai}]".into(), "listed twice"),
        ("[{name: m, url: 'http://me:hunter2@127.0.0.1/v1'}]".into(), "credentials"),
        ("[{name: m, url: 'http://127.0.0.1/v1?key=hunter2'}]".into(), "a query"),
        ("[{name: m, api: openai, key_variable: hunter2}]".into(), "never the key"),
        ("[{name: m, api: openai, api_key: hunter2}]".into(), "cannot hold a key"),
        ("[{name: m, api: openai, parameters: {headers: {Authorization: hunter2}}}]".into(), "cannot hold a key"),
        (format!("[] # {shaped}"), "looks like an API key"),
        (format!("[{{name: m, weight: {shaped}}}]"), "looks like an API key"),
    ] {
        let lab = with_models(&models);
        let message = assert_says(lab.load(), &["scenario.yaml:", part]);
        let report = assert_finds(&lab.dir(), &[InvalidFormat], &[]).lines.concat();
        assert!(!(message + &report).contains("hunter2"), "{models}");
    }
    let lab = Lab::with_pool();
    lab.write("study/improver.star", format!("\nKEY = '{shaped}'"));
    assert_says(lab.load(), &["improver.star:2", "looks like an API key"]);
}
