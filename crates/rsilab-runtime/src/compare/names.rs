//! Joins the files that an improver loads into one list of statements, in which each variable has a name of its own.

use std::collections::{HashMap, HashSet};

use super::Sources;
use crate::syntax_tree::{Kind, Node};
use rsilab_ctx::Role;

/// Joins a file, a function and a variable into one name. No identifier or path holds it.
const SEPARATOR: char = '\n';

/// Python's ways to reach a definition without naming it.
const REFLECTION: [&str; 9] =
    ["__dict__", "__init_subclass__", "__subclasses__", "eval", "exec", "getattr", "getmembers", "globals", "vars"];

pub struct Unit {
    /// Top-level statements with their files. Names that no file binds are built in, and stay as written.
    pub statements: Vec<(String, Node)>,
    pub entry_point: String,
    /// Globals that may be in use though nothing names them: those of files that are imported whole, and all of them in
    /// code that uses reflection.
    pub exported: Vec<String>,
    pub paths: Vec<String>,
}

impl Unit {
    pub fn read(sources: &Sources) -> Self {
        let mut unit =
            Self { statements: Vec::new(), entry_point: String::new(), exported: Vec::new(), paths: Vec::new() };
        let globals = unit.add(&sources.entry, sources, &mut HashMap::new());
        unit.entry_point = globals.get(Role::Improver.entry_point()).cloned().unwrap_or_default();
        let statements = || unit.statements.iter().map(|(_, statement)| statement);
        if statements()
            .flat_map(Node::walk)
            .any(|node| node.kind != Kind::String && REFLECTION.contains(&node.label.as_str()))
        {
            let defined = statements().flat_map(|statement| statement.header().chain([statement]));
            let defined = defined.filter(|node| matches!(node.kind, Kind::Def | Kind::Target));
            unit.exported.extend(defined.map(|node| node.label.clone()).collect::<Vec<_>>());
        }
        unit
    }

    fn add(&mut self, path: &str, sources: &Sources, read: &mut HashMap<String, Scope>) -> Scope {
        let Some(tree) = sources.trees.get(path).filter(|_| !self.paths.iter().any(|known| known == path)) else {
            return read.get(path).cloned().unwrap_or_default();
        };
        self.paths.push(path.to_owned());
        let mut globals = Scope::new();
        for load in tree.walk().filter(|node| node.kind == Kind::Load) {
            let theirs = self.add(&load.label, sources, read);
            let aliases = load.children.iter().filter_map(|alias| Some((alias, theirs.get(&alias.label)?)));
            globals.extend(aliases.map(|(alias, name)| (alias.children[0].label.clone(), name.clone())));
            self.exported.extend(theirs.into_values().filter(|_| load.children.is_empty()));
        }
        globals.extend(scope(path, &tree.children));
        let mut scopes = vec![globals.clone()];
        for mut statement in tree.children.iter().filter(|node| node.kind != Kind::Load).cloned() {
            qualify(&mut statement, &mut scopes, path);
            self.statements.push((path.to_owned(), statement));
        }
        read.insert(path.to_owned(), globals.clone());
        globals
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
    matches!(node.kind, Kind::Def | Kind::Method | Kind::Lambda | Kind::Comprehension)
}

fn scope(owner: &str, nodes: &[Node]) -> Scope {
    let (mut bound, mut outer, mut pending) = (HashSet::new(), HashSet::new(), nodes.iter().collect::<Vec<_>>());
    while let Some(node) = pending.pop() {
        if matches!(node.kind, Kind::Target | Kind::Parameter | Kind::Def) {
            bound.insert(&node.label);
        }
        // Python's `global` and `nonlocal` hold their names, in quotes, in the label.
        if node.kind == Kind::Compound && (node.label.starts_with("Global ") || node.label.starts_with("Nonlocal ")) {
            outer.extend(node.label.split('\'').skip(1).step_by(2));
        }
        if !opens_scope(node) && node.kind != Kind::Load {
            pending.extend(&node.children);
        }
    }
    bound
        .into_iter()
        .filter(|name| !outer.contains(name.as_str()))
        .map(|name| (name.clone(), format!("{owner}{SEPARATOR}{name}")))
        .collect()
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
