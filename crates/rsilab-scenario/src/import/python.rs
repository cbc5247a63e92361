//! What a task's Python names and imports, read from its text. None of it is run.

use std::collections::BTreeSet;

/// Without the block that runs only when the file is a script.
pub fn body(code: &str) -> &str {
    code.split("\nif __name__").next().unwrap_or(code)
}

/// Whether the name is a whole part of a path in quotes.
pub fn quotes(code: &str, name: &str) -> bool {
    const EDGES: [char; 3] = ['"', '\'', '/'];
    code.match_indices(name).any(|(at, _)| code[..at].ends_with(EDGES) && code[at + name.len()..].starts_with(EDGES))
}

/// Whether the code quotes the name to use the file, and not in a comment or as a flag's default.
pub fn uses(code: &str, name: &str) -> bool {
    let is_aside = |line: &&str| line.trim_start().starts_with('#') || line.contains("default=");
    body(code).lines().any(|line| !is_aside(&line) && quotes(line, name))
}

/// Every file that the imports of the module at `path` could load, relative to the folder where they are looked for.
pub fn imported_files(path: &str, code: &str) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for module in imported_modules(code) {
        let name = module.trim_start_matches('.');
        let mut parts: Vec<&str> = path.split('/').collect();
        // Each leading dot climbs once, from the module itself.
        parts.truncate(if name == module { 0 } else { parts.len().saturating_sub(module.len() - name.len()) });
        for part in name.split('.') {
            parts.push(part);
            files.extend([".py", "/__init__.py"].map(|ending| parts.join("/") + ending));
        }
    }
    files
}

/// A name that is imported from a module counts as a module within it.
fn imported_modules(code: &str) -> Vec<String> {
    let mut modules = Vec::new();
    let mut lines = code.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split(';')).map(str::trim);
    while let Some(line) = lines.next() {
        let from = line.strip_prefix("from ").and_then(|rest| rest.split_once(" import"));
        let Some((package, names)) = from.or(line.strip_prefix("import ").map(|names| ("", names))) else { continue };
        let mut names = names.to_owned();
        while names.ends_with('\\') || names.contains('(') && !names.contains(')') {
            let Some(next) = lines.next() else { break };
            names = format!("{} {next}", names.trim_end_matches('\\'));
        }
        let package = package.trim();
        let dot = if package.is_empty() || package.ends_with('.') { "" } else { "." };
        let names = names.split([',', '(', ')']).filter_map(|name| name.split_whitespace().next());
        modules.extend(names.map(|name| format!("{package}{dot}{name}")));
    }
    modules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_import_finds_its_file() {
        for (path, code, file, is_found) in [
            ("seed.py", "import os, env as e", "env.py", true),
            ("seed.py", "def f():\n    from lib.shapes import *", "lib/shapes.py", true),
            ("seed.py", "from lib.shapes import area", "lib/__init__.py", true),
            ("seed.py", "from lib import (\n    a,  # b\n    c,\n)", "lib/c.py", true),
            ("seed.py", "from lib import a, \\\n    c", "lib/c.py", true),
            ("lib/deep/a.py", "from . import b", "lib/deep/b.py", true),
            ("lib/deep/a.py", "from ..b import c", "lib/b.py", true),
            ("seed.py", "from lib import shapes", "lib/answers.py", false),
            ("seed.py", "# import env", "env.py", false),
        ] {
            assert_eq!(imported_files(path, code).contains(file), is_found, "{code}");
        }
    }
}
