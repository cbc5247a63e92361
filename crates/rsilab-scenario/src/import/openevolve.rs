//! What OpenEvolve's `config.yaml` means in a scenario.

use std::collections::BTreeMap;
use std::path::Path;

use rsilab_input::document::Node;
use rsilab_input::{bounds, files, secrets};
use rsilab_record::{Api, Cost, Endpoint};
use rsilab_tasks::command::{EvaluatorSource, ModelJudgeSource};

use super::config::{COUNT, Config, SECONDS, Settings};
use crate::defaults;
use crate::format::ModelSource;

const ITERATIONS: u64 = 10_000;
/// Among the study's models, for one that only judges: an improver's call is all but sure not to draw it.
pub const JUDGES_WEIGHT: f64 = 1e-9;
const THRESHOLDS: [f64; 3] = [0.5, 0.75, 0.9];
const FEATURES: [&str; 2] = ["complexity", "diversity"];
const PARAMETERS: [&str; 4] = ["temperature", "top_p", "max_tokens", "reasoning_effort"];
/// OpenEvolve accepts these and does nothing with them.
const INERT: [&str; 4] =
    ["allow_full_rewrites", "parallel_evaluations", "evaluator.memory_limit_mb", "evaluator.cpu_limit"];
/// What rsilab lacks, and so honours when it is off.
const OFF: [&str; 2] = ["prompt.use_template_stochasticity", "evaluator.distributed"];

pub fn settings(config: &mut Config, folder: &Path, seed: &Path) -> Settings {
    let templates = templates(config, folder);
    let message = config.text("prompt.system_message");
    let named = message.as_ref().and_then(|name| templates.get(&format!("{name}.txt")));
    let mut settings = Settings {
        description: named.map(|text| text.trim().to_owned()).or(message),
        iterations: config.whole("max_iterations", 0..=Cost::MAX).unwrap_or(ITERATIONS).max(1),
        seed: config.whole("random_seed", 0..=Cost::MAX),
        timeout: config.number("evaluator.timeout", SECONDS).or(Some(defaults::IMPORTED_SECONDS_PER_CASE)),
        ..Settings::default()
    };
    let thresholds = config.numbers("evaluator.cascade_thresholds").unwrap_or(THRESHOLDS.into());
    let features = config.names("database.feature_dimensions");
    if features.is_some() {
        settings.not_honoured.push("database.feature_dimensions (as the axes of a grid)".into());
    }
    let artifacts = ["prompt.include_artifacts", "evaluator.enable_artifacts"].map(|key| config.flag(key));
    settings.evaluator = EvaluatorSource {
        cascade_thresholds: config.flag("evaluator.cascade_evaluation").unwrap_or(true).then_some(thresholds),
        feature_dimensions: features.or(Some(FEATURES.map(String::from).into())),
        arguments: config.mapping("evaluator.evaluator_args"),
        text_feedback: !artifacts.contains(&Some(false)),
        ..EvaluatorSource::default()
    };
    search(config, &mut settings);
    let shared = models(config, &mut settings);
    let mut for_the_tool = config.for_the_tool();
    if config.flag("evaluator.use_llm_feedback") == Some(true) {
        settings.evaluator.model_judge = Some(model_judge(config, &mut settings, &shared, &templates));
        // The case's score has the judges' share already.
        for_the_tool.iter_mut().for_each(|own| own["evaluator"]["use_llm_feedback"] = false.into());
    }
    settings.set("openevolve", for_the_tool);
    settings.set("openevolve_templates", (!templates.is_empty()).then(|| serde_json::json!(templates)));

    for key in INERT {
        config.accept(key, |_| true);
    }
    for key in OFF {
        config.accept(key, |node| node.flag() == Some(false));
    }
    config.accept("enforce_evolve_blocks", |node| node.flag() == Some(true));
    let extension = files::extension(seed);
    config.accept("language", |node| node.text() == Some("python") && extension == "py");
    config.accept("file_suffix", |node| node.text() == Some(&format!(".{extension}")));
    settings
}

/// The texts in `template_dir`, by their files' names.
fn templates(config: &Config, folder: &Path) -> BTreeMap<String, String> {
    // Some tasks give the folder from the root of their repository, so its last part is tried too.
    let given = config.peek("prompt.template_dir").and_then(Node::text).into_iter();
    let mut places = given.flat_map(|path| [path, path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)]);
    let read = |place: &str, name: String| {
        let text =
            files::read_text(&files::inside(folder, &format!("{place}/{name}"), "").ok()?, bounds::CODE_BYTES).ok()?;
        secrets::line_of_key(&text).is_none().then(|| (name, text.replace("\r\n", "\n")))
    };
    let found = places.find_map(|place| {
        let names = files::listing(&folder.join(place), &|_| false).ok()?.into_iter();
        let names = names.filter(|name| name.ends_with(".txt") || name == "fragments.json");
        Some(BTreeMap::from_iter(names.filter_map(|name| read(place, name)))).filter(|found| !found.is_empty())
    });
    found.unwrap_or_default()
}

fn search(config: &mut Config, settings: &mut Settings) {
    for (name, key) in [
        ("islands", "database.num_islands"),
        ("archive_size", "database.archive_size"),
        ("migration_interval", "database.migration_interval"),
        ("max_code_length", "max_code_length"),
    ] {
        settings.set(name, config.whole(key, 1..=*COUNT.end()));
    }
    settings.set("exploration", config.number("database.exploration_ratio", 0.0..=1.0));
    let [top, diverse] = ["prompt.num_top_programs", "prompt.num_diverse_programs"].map(|key| config.whole(key, COUNT));
    settings.set("shown_programs", top.or(diverse).map(|_| top.unwrap_or(3) + diverse.unwrap_or(2)));
    let uses_diffs = config.flag("diff_based_evolution").unwrap_or(true);
    settings.set("rewrite_chance", Some(if uses_diffs { 0.0 } else { 1.0 }));
}

/// Returns what `llm` sets for all of them.
fn models(config: &mut Config, settings: &mut Settings) -> ModelSource {
    let mut shared = ModelSource {
        url: Some(defaults::url(Api::Openai).into()),
        key_variable: Some(Endpoint::usual(Api::Openai).key_variable),
        ..ModelSource::default()
    };
    read_model(config, "llm", &mut shared, settings);
    settings.calls.timeout_seconds = config.number("llm.timeout", SECONDS).unwrap_or(settings.calls.timeout_seconds);
    settings.calls.retries =
        config.whole("llm.retries", 0..=bounds::RETRIES).map_or(settings.calls.retries, |number| number as u32);

    for model in listed_models(config, "llm.models", &shared, settings) {
        settings.add_model(model);
    }
    for (key, usual) in [("llm.primary_model", 1.0), ("llm.secondary_model", 0.2)] {
        let weight = config.number(&format!("{key}_weight"), 0.0..=1e6).or(Some(usual));
        if let Some(name) = config.text(key) {
            settings.add_model(ModelSource { name, weight, ..shared.clone() });
        }
    }
    if settings.models.is_empty() {
        let unused =
            shared.parameters.keys().map(String::as_str).chain(config.peek("llm.api_base").map(|_| "api_base"));
        settings.not_honoured.extend(unused.map(|key| format!("llm.{key}")));
    }
    shared
}

fn listed_models(config: &mut Config, list: &str, shared: &ModelSource, settings: &mut Settings) -> Vec<ModelSource> {
    let mut models = Vec::new();
    for path in (0..config.peek(list).map_or(0, |list| list.items().len())).map(|index| format!("{list}.{index}")) {
        let Some(name) = config.text(&format!("{path}.name")) else {
            settings.not_honoured.push(format!("{path} (it has no name)"));
            continue;
        };
        let weight = config.number(&format!("{path}.weight"), 0.0..=1e6).or(Some(1.0));
        let mut model = ModelSource { name, weight, ..shared.clone() };
        read_model(config, &path, &mut model, settings);
        models.push(model);
    }
    models
}

fn model_judge(
    config: &mut Config,
    settings: &mut Settings,
    shared: &ModelSource,
    templates: &BTreeMap<String, String>,
) -> ModelJudgeSource {
    let mut judges = listed_models(config, "llm.evaluator_models", shared, settings);
    judges.retain(|judge| judge.weight != Some(0.0));
    for judge in &judges {
        if settings.models.iter().all(|model| model.name != judge.name) {
            settings.add_model(ModelSource { weight: Some(JUDGES_WEIGHT), ..judge.clone() });
        }
    }
    let judges = if judges.is_empty() { &settings.models } else { &judges };
    // A study's only model serves every name, so any will do until --model gives one.
    let unnamed = judges.is_empty().then_some(("judge".into(), 1.0));
    let weighted = judges.iter().map(|judge| (judge.name.clone(), judge.weight.unwrap_or(1.0)));
    let (models, weights) = weighted.chain(unnamed).unzip();
    ModelJudgeSource {
        models,
        model_weights: Some(weights),
        weight: config.number("evaluator.llm_feedback_weight", 0.0..=1e6),
        system: templates.get("evaluator_system_message.txt").map(|text| text.trim().into()),
        prompt: templates.get("evaluation.txt").map(|text| text.trim().into()),
    }
}

/// The keys that `llm` holds for all models, and that each model may hold for itself.
fn read_model(config: &mut Config, path: &str, model: &mut ModelSource, settings: &mut Settings) {
    let provider = format!("{path}.provider");
    if config.peek(&provider).and_then(Node::text) == Some("claude_code") {
        model.url = None;
    }
    let mut raw = |key: &str| {
        config.take(&format!("{path}.{key}"), "text", |node| node.text().map(|text| text.trim().to_owned()))
    };
    if let Some(url) = raw("api_base") {
        model.url = Some(url.trim_end_matches('/').into());
    }
    if let Some(key) = raw("api_key") {
        match key.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|name| secrets::is_variable(name)) {
            Some(variable) => model.key_variable = Some(variable.into()),
            None => {
                let variable = model.key_variable.as_deref().unwrap_or_default();
                settings.not_honoured.push(format!("{path}.api_key (a key is never copied: put it in {variable})"));
                // A short word such as `unused` stands in for a key, and turns up in any file by chance.
                let is_secret = key.len() >= 8 && key.contains(|letter: char| letter.is_ascii_digit());
                if is_secret {
                    settings.literal_keys.push(key);
                }
            }
        }
    }
    for name in PARAMETERS {
        model.parameters.extend(config.value(&format!("{path}.{name}")).map(|value| (name.into(), value)));
    }
}
