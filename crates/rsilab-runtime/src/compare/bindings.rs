//! Follows constants by the names that they are bound to, so that moving a setting or regrouping it does not hide it.

use super::names::written;
use super::outline::{Statement, constant, is_number};
use crate::syntax_tree::{Kind, Node};

pub struct Binding<'a> {
    pub path: &'a str,
    pub node: &'a Node,
    /// A variable, a key of a dictionary, a keyword or a function that only returns it.
    name: String,
    value: String,
}

/// The bindings of the `old` statements whose one namesake in the `new` ones has another value, each with that value.
pub fn retuned<'a>(old: &[&Statement<'a>], new: &[&Statement<'a>]) -> Vec<(Binding<'a>, String)> {
    let [old, new] = [old, new].map(bindings);
    let is_lone = |all: &[Binding<'_>], name: &str| all.iter().filter(|it| it.name == name).count() == 1;
    let values: Vec<Option<String>> = (old.iter())
        .map(|before| {
            let after = new.iter().find(|after| after.name == before.name && after.value != before.value)?;
            let is_alike = is_number(&before.value) == is_number(&after.value);
            (is_alike && is_lone(&old, &before.name) && is_lone(&new, &before.name)).then(|| after.value.clone())
        })
        .collect();
    old.into_iter().zip(values).filter_map(|(binding, value)| Some((binding, value?))).collect()
}

fn bindings<'a>(statements: &[&Statement<'a>]) -> Vec<Binding<'a>> {
    let mut found = Vec::new();
    for statement in statements {
        for (name, node) in std::iter::once(statement.node).chain(statement.node.header()).flat_map(named_values) {
            // A dictionary's entries are bindings of their own.
            let value = constant(node).filter(|_| node.kind != Kind::Dict);
            found.extend(value.map(|value| Binding { path: statement.path, node, name: name.to_lowercase(), value }));
        }
    }
    found
}

fn named_values(node: &Node) -> Vec<(&str, &Node)> {
    match (node.kind, &node.children[..]) {
        (Kind::Assign, [target, value]) => assigned(target, value),
        (Kind::Parameter | Kind::Keyword, [value]) => vec![(written(&node.label), value)],
        (Kind::Dict, entries) => {
            let named = entries.chunks_exact(2).filter(|entry| entry[0].kind == Kind::String);
            named.map(|entry| (entry[0].label.as_str(), &entry[1])).collect()
        }
        (Kind::Def, _) => Vec::from_iter(only_returned(node).map(|value| (written(&node.label), value))),
        _ => Vec::new(),
    }
}

fn assigned<'a>(target: &'a Node, value: &'a Node) -> Vec<(&'a str, &'a Node)> {
    match (target.kind, value.kind) {
        (Kind::Target | Kind::Dot, _) => vec![(written(&target.label), value)],
        (Kind::Tuple | Kind::List, Kind::Tuple | Kind::List) if target.children.len() == value.children.len() => {
            target.children.iter().zip(&value.children).flat_map(|(target, value)| assigned(target, value)).collect()
        }
        _ => Vec::new(),
    }
}

/// What a function returns, if it does nothing else.
pub fn only_returned(function: &Node) -> Option<&Node> {
    let [statement] = function.body().collect::<Vec<_>>()[..] else { return None };
    statement.children.first().filter(|_| statement.kind == Kind::Return)
}
