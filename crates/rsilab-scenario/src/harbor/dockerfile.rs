//! The part of a Dockerfile that can be honoured with no image: where to work, which files to copy, and variables.

use rsilab_input::files::normal_path;
use rsilab_record::{File, Tree};
use rsilab_tasks::command::Terminal;

/// Images whose tools the host's own can stand in for.
const PLAIN_IMAGES: [&str; 3] = ["debian", "ubuntu", "python"];

pub fn is_plain(image: &str) -> bool {
    PLAIN_IMAGES.contains(&image.rsplit('/').next().unwrap_or(image).split([':', '@']).next().unwrap_or(image))
}

/// Each as its keyword in capitals and its arguments.
pub fn instructions(text: &str) -> Vec<(String, Vec<String>)> {
    let kept: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
    let instruction = |line: &str| {
        let (keyword, rest) = line.split_once(char::is_whitespace)?;
        let words = serde_json::from_str(rest).ok().or_else(|| shlex::split(rest));
        Some((keyword.to_uppercase(), words.unwrap_or(vec![rest.to_owned()])))
    };
    kept.join("\n").replace("\\\n", " ").lines().filter_map(instruction).collect()
}

/// The files that the working folder starts with. The error names what needs a real build.
pub fn interpret(text: &str, context: &Tree, terminal: &mut Terminal) -> Result<Tree, String> {
    let mut placed = Tree::new();
    let mut folder = "/".to_owned();
    let mut stages = 0;
    for (keyword, words) in instructions(text) {
        let is_literal = !words.iter().any(|word| word.starts_with("--") || word.contains(['$', '*', '?', '[', '<']));
        match (keyword.as_str(), &words[..]) {
            ("FROM", [image, ..]) if stages == 0 && is_plain(image) => stages += 1,
            ("FROM", _) => return Err(format!("FROM {}", words.join(" "))),
            ("LABEL" | "CMD" | "EXPOSE" | "MAINTAINER", _) => {}
            ("WORKDIR", [path]) if is_literal => {
                folder = resolve(&folder, path).ok_or("WORKDIR")?;
                terminal.workdir.clone_from(&folder);
            }
            ("ENV", [name, value]) if is_literal && !name.contains('=') => {
                terminal.variables.insert(name.clone(), value.clone());
            }
            ("ENV", pairs) if is_literal => {
                for pair in pairs {
                    let (name, value) = pair.split_once('=').ok_or("ENV")?;
                    terminal.variables.insert(name.into(), value.into());
                }
            }
            ("COPY", [sources @ .., target]) if is_literal => {
                let is_folder = target.ends_with(['/', '.']) || sources.len() > 1;
                let target = resolve(&folder, target).ok_or("COPY")?;
                for source in sources {
                    let copies = copied(source, (&target, is_folder || target == folder), context);
                    placed.extend(copies.ok_or(format!("COPY {source}, which the folder lacks"))?);
                }
            }
            _ => return Err(keyword),
        }
    }
    let inside = |(path, file): (String, _)| match path.strip_prefix(&format!("{}/", terminal.workdir)) {
        Some(inner) => Ok((inner.to_owned(), file)),
        None => Err(format!("COPY to {path}, outside the working folder")),
    };
    placed.into_iter().map(inside).collect()
}

fn resolve(folder: &str, path: &str) -> Option<String> {
    let joined = if path.starts_with('/') { path.to_owned() } else { format!("{folder}/{path}") };
    normal_path(joined.trim_start_matches('/')).map(|path| format!("/{path}"))
}

fn copied(source: &str, (target, is_folder): (&str, bool), context: &Tree) -> Option<Tree> {
    let source = normal_path(source.trim_start_matches('/')).unwrap_or_default();
    if let Some(file) = context.get(&source) {
        let name = source.rsplit('/').next().unwrap_or(&source);
        return Some([(if is_folder { format!("{target}/{name}") } else { target.into() }, file.clone())].into());
    }
    let prefix = if source.is_empty() { source } else { format!("{source}/") };
    let moved =
        |(path, file): (&String, &File)| Some((format!("{target}/{}", path.strip_prefix(&prefix)?), file.clone()));
    Some(context.iter().filter_map(moved).collect::<Tree>()).filter(|files| !files.is_empty())
}
