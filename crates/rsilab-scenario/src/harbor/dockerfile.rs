//! The part of a Dockerfile that can be honoured with no image: where to work, which files to copy, and variables.

use std::collections::BTreeMap;

use rsilab_input::bounds;
use rsilab_input::files::normal_path;
use rsilab_record::{File, Tree, is_inside};
use rsilab_tasks::command::machine::{Terminal, instructions};

/// Images whose tools the host's own can stand in for.
const PLAIN_IMAGES: [&str; 3] = ["debian", "ubuntu", "python"];

/// The longest that Linux takes.
const MAX_PATH_BYTES: usize = 4096;

pub fn is_plain(image: &str) -> bool {
    PLAIN_IMAGES.contains(&image.rsplit('/').next().unwrap_or(image).split([':', '@']).next().unwrap_or(image))
}

pub struct Plain {
    pub workdir: String,
    pub variables: BTreeMap<String, String>,
    /// What the working folder starts with.
    pub files: Tree,
}

/// `None` if it needs a real build.
pub fn interpret(text: &str, context: &Tree) -> Option<Plain> {
    let (mut workdir, mut variables, mut placed) = (Terminal::USUAL_WORKDIR.to_owned(), BTreeMap::new(), Tree::new());
    let mut folder = "/".to_owned();
    let (mut stages, mut copies) = (0, 0);
    for (keyword, words) in instructions(text) {
        let is_literal = !words.iter().any(|word| word.starts_with("--") || word.contains(['$', '*', '?', '[', '<']));
        match (keyword.as_str(), &words[..]) {
            ("FROM", [image, ..]) if stages == 0 && is_plain(image) => stages += 1,
            ("LABEL" | "CMD" | "EXPOSE" | "MAINTAINER", _) => {}
            ("WORKDIR", [path]) if is_literal => {
                folder = resolve(&folder, path)?;
                workdir.clone_from(&folder);
            }
            ("ENV", [name, value]) if is_literal && !name.contains('=') => {
                variables.insert(name.clone(), value.clone());
            }
            ("ENV", pairs) if is_literal => {
                for pair in pairs {
                    let (name, value) = pair.split_once('=')?;
                    variables.insert(name.into(), value.into());
                }
            }
            ("COPY", [sources @ .., target]) if is_literal => {
                let is_folder = target.ends_with(['/', '.']) || sources.len() > 1;
                let target = resolve(&folder, target)?;
                for source in sources {
                    let files = copied(source, (&target, is_folder || target == folder), context)?;
                    copies += files.len();
                    if copies > bounds::FILES {
                        return None;
                    }
                    placed.extend(files);
                }
            }
            _ => return None,
        }
    }
    let inside = |(path, file): (String, _)| Some((path.strip_prefix(&format!("{workdir}/"))?.to_owned(), file));
    let files: Tree = placed.into_iter().map(inside).collect::<Option<_>>()?;
    files.keys().all(|path| is_inside(path)).then_some(Plain { workdir, variables, files })
}

fn resolve(folder: &str, path: &str) -> Option<String> {
    let joined = if path.starts_with('/') { path.to_owned() } else { format!("{folder}/{path}") };
    normal_path(joined.trim_start_matches('/'))
        .filter(|path| path.len() < MAX_PATH_BYTES)
        .map(|path| format!("/{path}"))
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

#[cfg(test)]
mod tests {
    use rsilab_record::fuzz;

    use super::*;

    fn context() -> Tree {
        ["a.txt", "d/b.txt"].map(|path| (path.to_owned(), File::new(path))).into()
    }

    #[test]
    fn paths_and_copies_that_pile_up_are_left_to_a_real_build() {
        let piled =
            |line: &str, times| interpret(&format!("FROM debian\nWORKDIR /app\n{}", line.repeat(times)), &context());
        for (line, times) in [("WORKDIR folder\n", 600), ("COPY . .\n", 5001)] {
            assert!(piled(line, 2).is_some() && piled(line, times).is_none(), "{line}");
        }
    }

    #[test]
    fn a_name_that_no_stored_file_may_have_is_left_to_a_real_build() {
        let copy = |name: &str| interpret(&format!("FROM debian\nWORKDIR /app\nCOPY a.txt {name}"), &context());
        assert!(copy("b").is_some() && copy(&"b".repeat(256)).is_none() && copy("b\0").is_none());
    }

    #[test]
    fn no_mutated_file_puts_anything_outside_the_working_folder() {
        let sample = "FROM python:3.11\nENV A=1 B=\"2 3\"\nWORKDIR /app\nCOPY a.txt c.txt\nCOPY [\"d\", \"a.txt\", \"e/\"]\nCOPY . .\n";
        fuzz::texts(&[sample], &["..", "../", "/", ".", "//", "WORKDIR d\n"], 1000, |text| {
            let Some(plain) = interpret(text, &context()) else { return false };
            assert!(plain.workdir.starts_with('/') && !plain.workdir.split('/').any(|part| part == ".."));
            assert!(plain.files.keys().all(|path| is_inside(path)), "{:?}", plain.files.keys());
            true
        });
    }
}
