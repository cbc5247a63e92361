//! Joins the files that an improver loads into one list of statements, in which each variable has a name of its own.

use std::collections::{HashMap, HashSet};

use rsilab_record::{Failure, Files};

use crate::Role;
use crate::starlark::load::{entry_file, parse};
use crate::starlark::tree::{Kind, Node};

/// Joins a file, a function and a variable into one name. No identifier or path holds it.
const SEPARATOR: char = '\n';

pub struct Unit {
    /// Top-level statements with their files. Names that no file binds are built in, and stay as written.
    pub statements: Vec<(String, Node)>,
    pub entry_point: String,
    pub paths: Vec<String>,
}

impl Unit {
    pub fn read(files: &Files) -> Result<Self, Failure> {
        let mut unit = Self { statements: Vec::new(), entry_point: String::new(), paths: Vec::new() };
        let entry = entry_file(Role::Improver, files)?;
        let globals = unit.add(entry, files, &mut HashMap::new())?;
        unit.entry_point = globals.get(Role::Improver.entry_point()).cloned().unwrap_or_default();
        Ok(unit)
    }

    fn add(&mut self, path: &str, files: &Files, read: &mut HashMap<String, Scope>) -> Result<Scope, Failure> {
        if self.paths.iter().any(|known| known == path) {
            return Ok(read.get(path).cloned().unwrap_or_default());
        }
        self.paths.push(path.to_owned());
        let (_, tree) = parse(path, files.get(path).map_or("", String::as_str))?;
        let (loads, statements): (Vec<_>, Vec<_>) = tree.children.into_iter().partition(|node| node.kind == Kind::Load);
        let mut globals = Scope::new();
        for load in loads {
            let theirs = self.add(&load.label, files, read)?;
            let aliases = load.children.iter().filter_map(|alias| Some((alias, theirs.get(&alias.label)?)));
            globals.extend(aliases.map(|(alias, name)| (alias.children[0].label.clone(), name.clone())));
        }
        globals.extend(scope(path, &statements));
        let mut scopes = vec![globals.clone()];
        for mut statement in statements {
            qualify(&mut statement, &mut scopes, path);
            self.statements.push((path.to_owned(), statement));
        }
        read.insert(path.to_owned(), globals.clone());
        Ok(globals)
    }
}

/// Written name to qualified name.
type Scope = HashMap<String, String>;

pub fn is_builtin(name: &str) -> bool {
    !name.contains(SEPARATOR)
}

/// The name as its author wrote it.
pub fn written(name: &str) -> &str {
    name.rsplit(SEPARATOR).next().unwrap_or(name)
}

fn opens_scope(node: &Node) -> bool {
    matches!(node.kind, Kind::Def | Kind::Lambda | Kind::Comprehension)
}

fn scope(owner: &str, nodes: &[Node]) -> Scope {
    let (mut bound, mut pending) = (HashSet::new(), nodes.iter().collect::<Vec<_>>());
    while let Some(node) = pending.pop() {
        if matches!(node.kind, Kind::Target | Kind::Parameter | Kind::Def) {
            bound.insert(&node.label);
        }
        if !opens_scope(node) {
            pending.extend(&node.children);
        }
    }
    bound.into_iter().map(|name| (name.clone(), format!("{owner}{SEPARATOR}{name}"))).collect()
}

fn qualify(node: &mut Node, scopes: &mut Vec<Scope>, path: &str) {
    if matches!(node.kind, Kind::Name | Kind::Target | Kind::Parameter | Kind::Def)
        && let Some(name) = scopes.iter().rev().find_map(|scope| scope.get(&node.label))
    {
        node.label = name.clone();
    }
    let opens = opens_scope(node);
    if opens {
        scopes.push(scope(&format!("{path}{SEPARATOR}{}", node.start), &node.children));
    }
    node.children.iter_mut().for_each(|child| qualify(child, scopes, path));
    if opens {
        scopes.pop();
    }
}
