//! Reads one Harbor task folder.
//!
//! Invariant: what cannot run as the task means it to is refused by name, and the solution is never read.

use std::fs;
use std::path::Path;

use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::Tree;
use rsilab_tasks::command::{self, Terminal};
use toml::{Table, Value};

use super::dockerfile;

const UNSUPPORTED: [&str; 7] = [
    "steps",
    "mcp_servers",
    "environment.mcp_servers",
    "environment.healthcheck",
    "verifier.environment",
    "verifier.user",
    "agent.user",
];
const NOT_HONOURED: [&str; 7] = [
    "agent.timeout_sec",
    "environment.cpus",
    "environment.memory",
    "environment.memory_mb",
    "environment.storage",
    "environment.storage_mb",
    "artifacts",
];
const FETCHERS: [&str; 9] =
    ["apt-get ", "apt install", "pip install", "pip3 install", "curl ", "wget ", "uvx ", "uv add", "npm install"];

pub struct Task {
    pub name: String,
    pub family: Option<String>,
    pub instruction: String,
    pub terminal: Terminal,
    /// Under `workspace/`, `tests/` and `environment/`.
    pub files: Tree,
    pub not_honoured: Vec<String>,
}

/// With `for_adapter`, building the environment is left to the user's adapter.
pub fn read(folder: &Path, for_adapter: bool) -> Result<Task, Error> {
    let text = |name: &str| files::read_text(&folder.join(name), bounds::CODE_BYTES);
    let settings = if folder.join("task.toml").exists() { text("task.toml")? } else { String::new() };
    let settings: Table = settings.parse().map_err(|error: toml::de::Error| {
        let line = settings[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        Error::new(
            format!("{}:{line}", folder.join("task.toml").display()),
            format!("{}. Correct it.", error.message()),
        )
    })?;
    let settings = Value::Table(settings);
    let get = |key: &str| key.split('.').try_fold(&settings, |value, part| value.get(part));
    let word = |key: &str| get(key).and_then(Value::as_str).map(str::to_owned);
    let context = tree(&folder.join("environment"))?;
    let tests = tree(&folder.join("tests"))?;

    let is_set = |key: &&str| get(key).is_some_and(|value| value.as_array().is_none_or(|items| !items.is_empty()));
    let mut refused: Vec<String> = UNSUPPORTED.into_iter().filter(is_set).map(String::from).collect();
    let others = [
        ("gpus", get("environment.gpus").and_then(Value::as_integer).is_some_and(|count| count > 0)),
        ("Windows", word("environment.os").is_some_and(|os| !os.eq_ignore_ascii_case("linux"))),
        ("a separate verifier", word("verifier.environment_mode").is_some_and(|mode| mode != "shared")),
        ("a compose file", context.keys().any(|path| path.contains("compose.y") && !path.contains('/'))),
    ];
    refused.extend(others.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| name.to_owned()));

    let mut terminal = Terminal { image: word("environment.docker_image"), ..Terminal::default() };
    let recipe = context.get("Dockerfile").map(|file| String::from_utf8_lossy(file.bytes()));
    let recipe = recipe.unwrap_or_default();
    let script = text("tests/test.sh")?;
    let mut needs = Vec::new();
    let mut not_honoured = Vec::new();
    let workspace = if for_adapter {
        let last = dockerfile::instructions(&recipe).into_iter().rfind(|(keyword, _)| keyword == "WORKDIR");
        terminal.workdir = last.and_then(|(_, words)| words.into_iter().next()).unwrap_or(terminal.workdir);
        Tree::new()
    } else {
        needs.extend(
            terminal.image.take().filter(|image| !dockerfile::is_plain(image)).map(|it| format!("the image {it}")),
        );
        let mut lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        let fetcher = lines.find_map(|line| FETCHERS.into_iter().find(|fetcher| line.contains(fetcher)));
        needs.extend(fetcher.map(|fetcher| format!("the network (`{}` in tests/test.sh)", fetcher.trim())));
        if is_set(&"environment.allowed_hosts") {
            needs.push("the network (allowed_hosts)".to_owned());
        }
        not_honoured.push("the base image (this machine's tools stand in, without root)".to_owned());
        let is_offline = word("environment.network_mode").is_some_and(|mode| mode == "no-network")
            || get("environment.allow_internet").and_then(Value::as_bool) == Some(false);
        if !is_offline {
            not_honoured.push("network access (there is none)".to_owned());
        }
        let placed = dockerfile::interpret(&recipe, &context, &mut terminal);
        placed.map_err(|step| needs.push(format!("a build ({step} in the Dockerfile)"))).unwrap_or_default()
    };
    terminal.workdir = word("environment.workdir").unwrap_or(terminal.workdir);
    let faulty = |name: &str, fault: &str| Error::new(folder.join(name).display(), fault);
    if let Some(value) = get("verifier.timeout_sec") {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let seconds = number.or_else(|| value.as_str()?.trim().parse().ok());
        terminal.test_seconds =
            seconds.ok_or_else(|| faulty("task.toml", "verifier.timeout_sec is not a number. Give it in seconds."))?;
    }
    let instruction = without_canary(&text("instruction.md")?);
    if instruction.trim().is_empty() {
        return Err(faulty("instruction.md", "it is empty. Say there what the task is."));
    }
    if script.contains("\r\n") {
        return Err(faulty("tests/test.sh", "its lines end in CRLF, which a shell cannot run. Save it with LF."));
    }
    refused.extend(
        get("verifier.env").and_then(Value::as_table).filter(|all| !all.is_empty()).map(|_| "verifier.env".into()),
    );
    for (name, value) in get("environment.env").and_then(Value::as_table).into_iter().flatten() {
        match value.as_str().filter(|value| !value.contains("${")) {
            Some(value) => {
                terminal.variables.insert(name.clone(), value.to_owned());
            }
            None => refused.push(format!("the variable {name}, which is not literal text")),
        }
    }
    if !refused.is_empty() {
        return Err(Error::new(
            folder.display(),
            format!("it uses {}, which rsilab cannot run. Leave it out.", refused.join(", ")),
        ));
    }
    if !needs.is_empty() {
        let hint = "Leave it out, or add --for-adapter and run it in your own containers.";
        return Err(Error::new(folder.display(), format!("it needs {}. {hint}", needs.join(" and "))));
    }
    not_honoured.extend(NOT_HONOURED.into_iter().filter(is_set).map(String::from));

    let parts =
        [("workspace", workspace), ("tests", tests), ("environment", if for_adapter { context } else { Tree::new() })];
    let under =
        |(top, tree): (&'static str, Tree)| tree.into_iter().map(move |(path, file)| (format!("{top}/{path}"), file));
    Ok(Task {
        name: files::absolute(folder).file_name().unwrap_or_default().to_string_lossy().into_owned(),
        family: word("metadata.family"),
        instruction,
        terminal,
        files: parts.into_iter().flat_map(under).collect(),
        not_honoured,
    })
}

fn without_canary(text: &str) -> String {
    let is_canary = |line: &&str| {
        line.trim().is_empty()
            || (line.starts_with('#') || line.starts_with("<!--")) && line.to_lowercase().contains("canary")
    };
    text.lines().skip_while(is_canary).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

/// Dot files too, since a task may turn on them. A link could lead anywhere, and is refused.
fn tree(folder: &Path) -> Result<Tree, Error> {
    let mut tree = Tree::new();
    let mut open = Vec::from_iter(folder.is_dir().then(String::new));
    let mut bytes = 0;
    while let Some(prefix) = open.pop() {
        let failed =
            |error| Error::unreadable(folder.display(), format!("cannot read the folder: {error}. Check its rights."));
        for entry in fs::read_dir(folder.join(&prefix)).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let path = entry.path();
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if path.is_symlink() || tree.len() >= bounds::FILES {
                let cause = format!("a task may hold {} files, and no link. Copy in what it leads to.", bounds::FILES);
                return Err(Error::new(path.display(), cause));
            } else if path.is_dir() {
                open.push(name + "/");
            } else {
                let file = files::read_file(&path, bounds::EVALUATOR_BYTES)?;
                bytes += file.bytes().len() as u64;
                command::refuse_too_much(bytes, &folder.display().to_string())?;
                secrets::refuse_key(&path, &String::from_utf8_lossy(file.bytes()))?;
                tree.insert(name, file);
            }
        }
    }
    Ok(tree)
}
