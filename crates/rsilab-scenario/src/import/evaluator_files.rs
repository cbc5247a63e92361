//! Chooses what goes with an evaluator: the code and data of its folder.
//!
//! Invariant: a file is copied only if it is of a known kind or the evaluator's code names it. Every other is listed.

use std::path::{Path, PathBuf};

use rsilab_input::files::is_code;
use rsilab_input::wording::{quoted, some_of};
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::Tree;
use rsilab_tasks::command;

use super::task::file_name;
use crate::format::FILE_NAME;

#[rustfmt::skip]
const DATA: &[&str] = &[
    "csv", "tsv", "json", "jsonl", "txt", "toml", "lock", "yaml", "yml", "xml", "dat", "npy", "npz", "pkl", "parquet", "h5",
    "mat", "bin", "gz", "xlsx",
];
/// Folders that runs and builds leave behind.
const OUTPUTS: &[&str] = &["openevolve_output", "output", "checkpoint", "result", "log", "target", "node_module"];

#[derive(Default)]
pub struct Chosen {
    pub files: Tree,
    pub not_honoured: Vec<String>,
    pub lines: Vec<String>,
}

/// `withheld` are the seed and the configuration, and `keys` the literal keys that the configuration holds.
pub fn choose(evaluator: &Path, withheld: &[PathBuf], keys: &[String]) -> Result<Chosen, Error> {
    let folder = evaluator.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    let holds_key = |text: &str| secrets::line_of_key(text).is_some() || keys.iter().any(|key| text.contains(key));
    let script = file_name(evaluator);
    let mut code = files::read_text(evaluator, bounds::EVALUATOR_BYTES)?;
    if holds_key(&code) {
        secrets::refuse_key(evaluator, &code)?;
        return Err(Error::new(evaluator.display(), "the evaluator holds the configuration's API key. Remove it."));
    }
    let mut chosen = Chosen::default();
    chosen.files.insert(script.clone(), files::read_file(evaluator, bounds::EVALUATOR_BYTES)?);

    let mut paths = files::listing(folder, &|inner| !is_output(inner))?;
    paths.retain(|path| *path != script && !withheld.iter().any(|other| files::same(other, &folder.join(path))));
    // Code first, since it says which other files are read.
    paths.sort_by_key(|path| !is_code(path));
    let mut left_out = Vec::new();
    let mut bytes = 0;
    for path in paths {
        let place = files::inside(folder, &path, "").ok().filter(|place| place.is_file());
        let Some(place) = place.filter(|_| is_wanted(&path, &code)) else {
            left_out.push(path);
            continue;
        };
        let file = files::read_file(&place, bounds::EVALUATOR_BYTES)?;
        let text = String::from_utf8_lossy(file.bytes());
        if holds_key(&text) || is_configuration(&path, &text) {
            left_out.push(path);
            continue;
        }
        if is_code(&path) {
            code += &format!("\n{text}");
        }
        bytes += file.bytes().len() as u64;
        command::refuse_too_much(bytes, &folder.display().to_string())?;
        chosen.files.insert(path, file);
    }

    for module in ["llm", "utils"].into_iter().filter(|module| imports_from_shinka(&code, module)) {
        chosen.not_honoured.push(format!("the import of shinka.{module} (only shinka.core is supplied)"));
    }
    let configs = withheld.iter().skip(1).map(|path| file_name(path));
    for name in configs.chain(left_out.iter().cloned()).filter(|name| is_quoted_in(&code, name)) {
        chosen.not_honoured.push(format!("the evaluator names {}, which was left out", quoted(&name)));
    }
    chosen.lines.push(format!("The evaluator's files: {}.", some_of(chosen.files.keys(), 8)));
    left_out.sort();
    if !left_out.is_empty() {
        chosen.lines.push(format!("Left out: {}.", some_of(&left_out, 8)));
    }
    Ok(chosen)
}

fn is_output(folder: &Path) -> bool {
    let name = file_name(folder).to_lowercase();
    let follows = |rest: &str| rest.trim_start_matches('s').chars().next().is_none_or(|next| !next.is_alphabetic());
    OUTPUTS.iter().filter_map(|output| name.strip_prefix(output)).any(follows)
        || ["pyvenv.cfg", FILE_NAME].iter().any(|mark| folder.join(mark).exists())
}

fn is_wanted(path: &str, code: &str) -> bool {
    let name = file_name(path.as_ref());
    let is_result = ["best_", "initial_program", "requirements"].iter().any(|prefix| name.starts_with(prefix));
    let is_known = is_code(path) || DATA.contains(&&*files::extension(path.as_ref())) || name == "Makefile";
    // Pictures or sounds are data if they lie in a folder that the code names.
    let in_named_folder = path.split_once('/').is_some_and(|(outermost, _)| is_quoted_in(code, outermost));
    is_known && !is_result || is_quoted_in(code, &name) || in_named_folder
}

/// Whether the name is a whole part of a path in quotes.
fn is_quoted_in(code: &str, name: &str) -> bool {
    const EDGES: [char; 3] = ['"', '\'', '/'];
    code.match_indices(name).any(|(at, _)| code[..at].ends_with(EDGES) && code[at + name.len()..].starts_with(EDGES))
}

/// Either tool's configuration, in which any value might be a key.
fn is_configuration(path: &str, text: &str) -> bool {
    let is_mark = |line: &str| {
        let key = line.split_once(':').map_or("", |(key, _)| key.trim().trim_matches('"'));
        ["llm", "evo_config", "max_iterations"].contains(&key) && !line.starts_with(' ') || secrets::names_a_key(key)
    };
    ["yaml", "yml", "json"].contains(&&*files::extension(path.as_ref())) && text.lines().any(is_mark)
}

fn imports_from_shinka(code: &str, module: &str) -> bool {
    code.lines().map(str::trim).any(|line| match line.strip_prefix("from shinka import ") {
        Some(names) => names.split([',', ' ', '(', ')']).any(|name| name == module),
        None => {
            (line.starts_with("from ") || line.starts_with("import ")) && line.contains(&format!(" shinka.{module}"))
        }
    })
}
