//! What ShinkaEvolve's YAML file and launch script mean in a scenario.

use std::path::{Path, PathBuf};

use rsilab_input::wording::quoted;
use rsilab_input::{bounds, files, secrets};
use rsilab_record::{Api, Cost, Endpoint};
use serde_json::Value;

use super::config::{COUNT, Config, SECONDS, Settings};
use super::task::file_name;
use crate::defaults;
use crate::format::{FreeForm, ModelSource};

const GENERATIONS: u64 = 50;
/// What rsilab lacks, and so honours when it is off.
const OFF: [&str; 3] =
    ["evo_config.evolve_prompts", "evo_config.enable_controlled_oversubscription", "db_config.enable_dynamic_islands"];

/// A Python script that starts ShinkaEvolve. It is never run: only literal text is read from it.
pub struct Launcher {
    pub path: PathBuf,
    pub text: String,
}

impl Launcher {
    pub fn find(folder: &Path, names: &[String]) -> Option<Self> {
        names.iter().filter(|name| name.ends_with(".py")).map(|name| folder.join(name)).find_map(|path| {
            let text = files::read_text(&path, bounds::CODE_BYTES).ok()?.replace("\r\n", "\n");
            text.contains("EvolutionConfig(").then_some(Self { path, text })
        })
    }

    /// The first string that is assigned to a name that `is_meant`.
    pub fn literal(&self, is_meant: impl Fn(&str) -> bool) -> Option<String> {
        let assigned = |(at, _): (usize, _)| {
            let name =
                self.text[..at].trim_end().rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next()?;
            let rest = Some(self.text[at + 1..].trim_start()).filter(|_| is_meant(name))?;
            let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote))?;
            unescaped(&rest[quote.len()..], quote)
        };
        self.text
            .match_indices('=')
            .find_map(assigned)
            .filter(|text| !text.is_empty() && secrets::line_of_key(text).is_none())
    }
}

/// A Python string's text, up to its closing quote.
fn unescaped(source: &str, quote: &str) -> Option<String> {
    let mut text = String::new();
    let mut letters = source.chars();
    while !letters.as_str().starts_with(quote) {
        match letters.next()? {
            '\\' => match letters.next()? {
                '\n' => {}
                'n' => text.push('\n'),
                't' => text.push('\t'),
                same @ ('\\' | '"' | '\'') => text.push(same),
                other => text.extend(['\\', other]),
            },
            letter => text.push(letter),
        }
    }
    Some(text.trim().into())
}

pub fn settings(config: &mut Config, launcher: Option<&Launcher>) -> Settings {
    let mut settings = Settings {
        description: config.text("evo_config.task_sys_msg"),
        iterations: config.whole("evo_config.num_generations", 0..=Cost::MAX).unwrap_or(GENERATIONS).max(1),
        timeout: config.take("job_config.time", "a time as HH:MM:SS", |node| seconds(node.text()?)),
        ..Settings::default()
    };
    settings.evaluator.arguments = config.mapping("job_config.extra_cmd_args");
    settings.evaluator.text_feedback = config.flag("evo_config.use_text_feedback").unwrap_or(false);
    if let Some(launcher) = launcher {
        settings.description =
            settings.description.or(launcher.literal(|name| name.to_lowercase().ends_with("task_sys_msg")));
        settings.timeout = settings.timeout.or(launcher.literal(|name| name == "time").and_then(|time| seconds(&time)));
        let name = quoted(&file_name(&launcher.path));
        settings.not_honoured.push(format!("whatever {name} sets besides a literal task_sys_msg and time"));
        if launcher.text.contains("extra_cmd_args") {
            settings.not_honoured.push(format!("extra_cmd_args in {name} (write them under `arguments`)"));
        }
    }
    search(config, &mut settings);
    settings.set("shinka", config.for_the_tool());
    let parameters = parameters(config, &mut settings);
    for name in config.names("evo_config.llm_models").unwrap_or_default() {
        match model(&name) {
            Some(model) => settings.add_model(ModelSource { parameters: parameters.clone(), ..model }),
            None => settings.not_honoured.push(format!(
                "the model {} (its address is not known)",
                quoted(name.split(['@', '?']).next().unwrap_or_default())
            )),
        }
    }

    for key in OFF {
        config.accept(key, |node| node.flag() == Some(false));
    }
    for (key, usual) in [("evo_config.job_type", "local"), ("evo_config.language", "python")] {
        config.accept(key, |node| node.text() == Some(usual));
    }
    settings
}

fn seconds(time: &str) -> Option<f64> {
    let total =
        time.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + f64::from(part.trim().parse::<u32>().ok()?)));
    total.filter(|total| SECONDS.contains(total))
}

fn search(config: &mut Config, settings: &mut Settings) {
    for (name, key) in
        [("islands", "num_islands"), ("archive_size", "archive_size"), ("migration_interval", "migration_interval")]
    {
        settings.set(name, config.whole(&format!("db_config.{key}"), 1..=*COUNT.end()));
    }
    let shown =
        ["db_config.num_archive_inspirations", "db_config.num_top_k_inspirations"].map(|key| config.whole(key, COUNT));
    settings.set(
        "shown_programs",
        shown.iter().any(Option::is_some).then(|| shown.iter().map(|count| count.unwrap_or(1)).sum::<u64>()),
    );

    let Some(kinds) = config.names("evo_config.patch_types") else { return };
    let chances = config.numbers("evo_config.patch_type_probs").unwrap_or(vec![1.0; kinds.len()]);
    let chance = |is_meant: fn(&str) -> bool| -> f64 {
        kinds.iter().zip(&chances).filter(|(kind, _)| is_meant(kind)).map(|(_, chance)| chance.max(0.0)).sum()
    };
    let whole = chance(|kind| kind != "diff");
    let all = chance(|_| true);
    settings.set("rewrite_chance", (all > 0.0).then(|| (whole / all * 1e6).round() / 1e6 + 0.0));
    if kinds.iter().any(|kind| kind == "cross") {
        settings.not_honoured.push("evo_config.patch_types: cross (made as a whole-file edit)".into());
    }
}

fn parameters(config: &mut Config, settings: &mut Settings) -> FreeForm {
    let mut parameters = FreeForm::new();
    for (name, key) in
        [("temperature", "temperatures"), ("max_tokens", "max_tokens"), ("reasoning_effort", "reasoning_efforts")]
    {
        let path = format!("evo_config.llm_kwargs.{key}");
        match config.value(&path) {
            Some(Value::Array(values)) if values.len() != 1 => {
                settings.not_honoured.push(format!("{path} (a model takes one value, under `parameters`)"));
            }
            Some(Value::Array(mut values)) => parameters.extend(values.pop().map(|value| (name.into(), value))),
            value => parameters.extend(value.map(|value| (name.into(), value))),
        }
    }
    // ShinkaEvolve has words of its own for an effort.
    let effort = parameters.remove("reasoning_effort").and_then(|effort| match effort.as_str()? {
        "" | "disabled" | "auto" => None,
        "min" => Some("low".into()),
        "max" => Some("high".into()),
        _ => Some(effort),
    });
    parameters.extend(effort.map(|effort| ("reasoning_effort".into(), effort)));
    parameters
}

/// ShinkaEvolve knows a model's service by its name.
fn model(name: &str) -> Option<ModelSource> {
    let at = |name: &str, url: &str, key: &str| ModelSource {
        name: name.into(),
        url: Some(url.into()),
        key_variable: Some(key.into()),
        ..ModelSource::default()
    };
    let maker = |api| at(name, defaults::url(api), &Endpoint::usual(api).key_variable);
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name.split_once('/') {
        Some(("local", rest)) => {
            let (name, url) = rest.split_once('@')?;
            let named = url.split_once("?api_key_env=").filter(|(_, variable)| secrets::is_variable(variable));
            let (url, variable) = named.unwrap_or((url, "LOCAL_OPENAI_API_KEY"));
            at(name, url, variable)
        }
        Some(("openrouter", name)) => at(name, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        None if is(&["gpt-", "o1", "o3", "o4"]) => maker(Api::Openai),
        None if is(&["claude-"]) => maker(Api::Anthropic),
        None if is(&["gemini-"]) => {
            at(name, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY")
        }
        None if is(&["deepseek-"]) => at(name, "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
        _ => return None,
    })
}
