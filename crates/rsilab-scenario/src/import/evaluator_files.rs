//! Chooses what goes with an evaluator: the code and data of its folder, and what the user includes.
//!
//! Invariant: a file is copied only if it is of a known kind, is included, or the evaluator's code names it. Every other
//! is listed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rsilab_input::files::is_code;
use rsilab_input::wording::{quoted, some_of};
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::{File, Tree};
use rsilab_tasks::command;

use super::config::Config;
use super::python;
use super::task::file_name;
use crate::format::FILE_NAME;

#[rustfmt::skip]
const DATA: &[&str] = &[
    "csv", "tsv", "json", "jsonl", "txt", "toml", "lock", "yaml", "yml", "xml", "dat", "npy", "npz", "pkl", "parquet", "h5",
    "mat", "bin", "gz", "xlsx",
];
/// Folders that runs and builds leave behind.
const OUTPUTS: &[&str] = &["openevolve_output", "output", "checkpoint", "result", "log", "target", "node_module"];

pub struct Request<'a> {
    pub evaluator: &'a Path,
    /// Files and folders to copy whole, wherever they lie.
    pub included: &'a [PathBuf],
    pub seed: &'a Path,
    pub config: Option<&'a Path>,
    pub launcher: Option<&'a Path>,
    /// The literal keys that the configuration holds.
    pub keys: &'a [String],
}

#[derive(Default)]
pub struct Chosen {
    /// They lie to each other as they did, so paths start at the nearest folder that holds them all.
    pub files: Tree,
    /// The evaluator's path among them.
    pub script: String,
    /// Its text, with that of the modules which it imports from its own folder.
    pub code: String,
    pub not_honoured: Vec<String>,
    pub lines: Vec<String>,
}

/// A file that might be copied.
struct Offer {
    /// From the evaluator's folder, or from what is included.
    name: String,
    /// `None` if it is no file, or a link that leaves the folder.
    place: Option<PathBuf>,
    is_included: bool,
}

pub fn choose(request: &Request<'_>) -> Result<Chosen, Error> {
    let Request { evaluator, keys, .. } = request;
    let holds_key = |text: &str| secrets::line_of_key(text).is_some() || keys.iter().any(|key| text.contains(key));
    let mut code = files::read_text(evaluator, bounds::EVALUATOR_BYTES)?;
    if holds_key(&code) {
        secrets::refuse_key(evaluator, &code)?;
        return Err(Error::new(evaluator.display(), "the evaluator holds the configuration's API key. Remove it."));
    }
    let (script, offers) = offers(request)?;
    // The script and the modules that it imports, unlike a script that plots or launches.
    let used = used_code(&code, offers.values());
    let own = used_code(&code, offers.values().filter(|offer| !offer.is_included));
    let is_used = |name: &str| used.iter().any(|code| python::uses(code, name));
    let mut chosen = Chosen { script: script.clone(), code: own.join("\n"), ..Chosen::default() };
    chosen.files.insert(script, files::read_file(evaluator, bounds::EVALUATOR_BYTES)?);

    let mut offers = Vec::from_iter(offers);
    // Code first, since it says which other files are read.
    offers.sort_by_key(|(path, _)| !is_code(path));
    let seed = request.seed.canonicalize().unwrap_or(request.seed.into());
    let mut left_out = Vec::new();
    let mut bytes = 0;
    for (path, Offer { name, place, is_included }) in offers {
        let is = |other: Option<&Path>| other.zip(place.as_ref()).is_some_and(|(a, b)| files::same(a, b));
        let is_seed =
            place.as_ref().and_then(|place| place.canonicalize().ok()).is_some_and(|it| it.starts_with(&seed));
        let is_read_already = is_seed || is(request.config) || is(request.launcher);
        let is_used = is_included || is_used(&file_name(name.as_ref()));
        if is_read_already && !is_used {
            continue;
        }
        let Some(place) = place.as_ref().filter(|_| is_used || is_wanted(&name, &code)) else {
            left_out.push(path);
            continue;
        };
        let mut file = files::read_file(place, bounds::EVALUATOR_BYTES)?;
        if is(request.config) || is_configuration(&name, &String::from_utf8_lossy(file.bytes())) {
            let cleaned = is_used.then(|| Config::read(Some(place)).ok()?.for_the_evaluator()).flatten();
            let Some(cleaned) = cleaned else {
                left_out.push(path);
                continue;
            };
            chosen.lines.push(format!("The evaluator has {} without its keys and addresses.", quoted(&path)));
            file = File::new(cleaned);
        }
        let text = String::from_utf8_lossy(file.bytes());
        if holds_key(&text) {
            left_out.push(path);
            continue;
        }
        if is_code(&path) {
            code += &format!("\n{text}");
        }
        bytes += file.bytes().len() as u64;
        command::refuse_too_much(bytes, &evaluator.display().to_string())?;
        chosen.files.insert(path, file);
    }

    left_out.sort();
    for path in left_out.iter().filter(|path| is_used(&file_name(path.as_ref()))) {
        chosen.not_honoured.push(format!("the evaluator names {}, which was left out", quoted(path)));
    }
    chosen.lines.push(format!("The evaluator's files: {}.", some_of(chosen.files.keys(), 8)));
    if !left_out.is_empty() {
        chosen.lines.push(format!("Left out: {}. --include adds one.", some_of(&left_out, 8)));
    }
    Ok(chosen)
}

/// The evaluator's path, and every other file by its path.
fn offers(request: &Request<'_>) -> Result<(String, BTreeMap<String, Offer>), Error> {
    let real = |path: &Path| {
        let refuse = |cause| Error::unreadable(path.display(), format!("cannot read this: {cause}. Check the path."));
        path.canonicalize().map_err(refuse)
    };
    // A link keeps its own name and place, which is where the evaluator looks.
    let located = |path: &Path| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(path).and_then(|_| Ok(real(&parent.join("."))?.join(name))),
        _ => real(path),
    };
    let evaluator = located(request.evaluator)?;
    let folder = evaluator.parent().unwrap_or(&evaluator);
    let included: Vec<PathBuf> = request.included.iter().map(|path| located(path)).collect::<Result<_, _>>()?;
    let root = folder.ancestors().find(|root| included.iter().all(|path| path.starts_with(root))).unwrap_or(folder);
    let from_root = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();

    let mut offers = BTreeMap::new();
    for (top, is_included) in [(folder, false)].into_iter().chain(included.iter().map(|path| (&**path, true))) {
        if top.is_file() {
            offers.insert(from_root(top), Offer { name: file_name(top), place: Some(top.into()), is_included });
            continue;
        }
        for name in files::listing(top, &|inner| !is_output(inner))? {
            let place = files::inside(top, &name, "").ok().filter(|place| place.is_file());
            offers.insert(from_root(&top.join(&name)), Offer { name, place, is_included });
        }
    }
    let script = from_root(&evaluator);
    offers.remove(&script);
    Ok((script, offers))
}

fn used_code<'o>(script: &str, offers: impl Iterator<Item = &'o Offer>) -> Vec<String> {
    let mut unread: BTreeMap<&str, &PathBuf> =
        offers.filter_map(|offer| Some((offer.name.as_str(), offer.place.as_ref()?))).collect();
    let mut open = vec![(String::new(), script.to_owned())];
    let mut texts = Vec::new();
    while let Some((path, code)) = open.pop() {
        for module in python::imported_files(&path, &code) {
            let text =
                unread.remove(module.as_str()).and_then(|place| files::read_text(place, bounds::CODE_BYTES).ok());
            open.extend(text.map(|text| (module, text)));
        }
        texts.push(code);
    }
    texts
}

pub fn is_output(folder: &Path) -> bool {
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
    let in_named_folder = path.split_once('/').is_some_and(|(outermost, _)| python::quotes(code, outermost));
    is_known && !is_result || python::quotes(code, &name) || in_named_folder
}

/// A file in which any value might be a key.
fn is_configuration(path: &str, text: &str) -> bool {
    ["yaml", "yml", "json"].contains(&&*files::extension(path.as_ref()))
        && (is_tools_configuration(text) || text.lines().map(key_of).any(secrets::names_a_key))
}

pub fn is_tools_configuration(text: &str) -> bool {
    text.lines().any(|line| !line.starts_with(' ') && ["llm", "evo_config", "max_iterations"].contains(&key_of(line)))
}

fn key_of(line: &str) -> &str {
    line.split_once(':').map_or("", |(key, _)| key.trim().trim_matches('"'))
}
