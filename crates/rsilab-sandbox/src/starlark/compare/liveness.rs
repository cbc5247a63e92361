//! Removes statements whose results nothing uses: dead functions, unused variables, discarded calls and logging.
//!
//! A discarded `ctx.evaluate` or `ctx.random` counts as dead. It changes costs and later random numbers, but no
//! decision rests on it.

use std::collections::HashSet;

use super::names::{Unit, is_builtin};
use crate::starlark::tree::{Kind, Node};

const MUTATORS: [&str; 11] =
    ["append", "extend", "insert", "pop", "popitem", "remove", "clear", "update", "setdefault", "add", "discard"];

#[derive(Default)]
struct Facts {
    /// Variables that only ever hold values made on the spot, so that changing them changes nothing else.
    private: HashSet<String>,
    /// Functions that change nothing outside themselves.
    harmless: HashSet<String>,
    live: HashSet<String>,
}

pub fn drop_dead_code(unit: &mut Unit) {
    let nodes = || unit.statements.iter().flat_map(|(_, statement)| statement.walk());
    let mut facts = Facts { private: private_variables(nodes()), ..Facts::default() };
    let functions: Vec<&Node> = nodes().filter(|node| node.kind == Kind::Def).collect();
    facts.harmless = functions.iter().map(|function| function.label.clone()).collect();
    while let Some(function) = functions.iter().find(|f| facts.harmless.contains(&f.label) && facts.reaches_out(f)) {
        facts.harmless.remove(&function.label);
    }
    facts.live.insert(unit.entry_point.clone());
    let mut known = 0;
    while known < facts.live.len() {
        known = facts.live.len();
        unit.statements.iter().rev().for_each(|(_, statement)| facts.mark(statement));
    }
    unit.statements.retain_mut(|(_, statement)| facts.sweep(statement));
}

fn private_variables<'a>(nodes: impl Iterator<Item = &'a Node>) -> HashSet<String> {
    let (mut fresh, mut shared) = (HashSet::new(), HashSet::new());
    for node in nodes {
        let bound = || node.children[0].walk().filter(|part| part.kind == Kind::Target).map(|part| &part.label);
        match node.kind {
            Kind::Assign if node.children[0].kind == Kind::Target && is_fresh(&node.children[1]) => {
                fresh.extend(bound())
            }
            Kind::Assign | Kind::For | Kind::Clause => shared.extend(bound()),
            Kind::Parameter => shared.extend([&node.label]),
            _ => {}
        }
    }
    fresh.difference(&shared).map(|name| (*name).clone()).collect()
}

fn is_fresh(value: &Node) -> bool {
    match value.kind {
        Kind::Binary => !matches!(value.label.as_str(), "and" | "or"),
        Kind::Call => {
            ["list", "dict", "set", "sorted", "len", "int", "float"].contains(&value.children[0].label.as_str())
        }
        kind => !matches!(kind, Kind::Name | Kind::Dot | Kind::Index | Kind::Conditional),
    }
}

impl Facts {
    /// The variables that a statement sets or changes; `None` if it may change anything.
    fn touches<'a>(&self, statement: &'a Node) -> Option<Vec<&'a String>> {
        let mut touched = Vec::new();
        let private = |owner: &'a Node| Some(&owner.label).filter(|name| self.private.contains(*name));
        match statement.kind {
            Kind::Def => return Some(vec![&statement.label]),
            Kind::Assign | Kind::Update | Kind::For => {
                let mut targets = vec![&statement.children[0]];
                while let Some(target) = targets.pop() {
                    match target.kind {
                        Kind::Tuple => targets.extend(&target.children),
                        Kind::Target if statement.kind == Kind::Update => touched.push(private(target)?),
                        Kind::Target => touched.push(&target.label),
                        _ => touched.push(private(&target.children[0])?),
                    }
                }
            }
            _ => {}
        }
        for callee in statement.header().filter(|node| node.kind == Kind::Call).map(|call| &call.children[0]) {
            match callee.kind {
                Kind::Dot if MUTATORS.contains(&callee.label.as_str()) => touched.push(private(&callee.children[0])?),
                Kind::Dot => {}
                Kind::Name if is_builtin(&callee.label) && callee.label != "fail" => {}
                Kind::Name if self.harmless.contains(&callee.label) => {}
                _ => return None,
            }
        }
        Some(touched)
    }

    fn reaches_out(&self, function: &Node) -> bool {
        let assigned = function.walk().filter(|node| node.kind == Kind::Target);
        let own: HashSet<&String> = assigned.map(|node| &node.label).collect();
        let statements = function.walk().filter(|node| node.kind == Kind::Block).flat_map(|block| &block.children);
        statements.filter(|statement| statement.kind != Kind::Def).any(|statement| {
            self.touches(statement).is_none_or(|touched| touched.iter().any(|name| !own.contains(name)))
        })
    }

    fn is_live(&self, statement: &Node) -> bool {
        matches!(statement.kind, Kind::Return | Kind::Break | Kind::Continue)
            || self.touches(statement).is_none_or(|touched| touched.iter().any(|name| self.live.contains(*name)))
            || (statement.kind != Kind::Def && statement.body().any(|inner| self.is_live(inner)))
    }

    fn mark(&mut self, statement: &Node) {
        if self.is_live(statement) {
            let read = statement.header().filter(|node| node.kind == Kind::Name);
            self.live.extend(read.map(|node| node.label.clone()));
            statement.body().collect::<Vec<_>>().into_iter().rev().for_each(|inner| self.mark(inner));
        }
    }

    fn sweep(&self, statement: &mut Node) -> bool {
        let live = self.is_live(statement);
        for block in statement.children.iter_mut().filter(|child| live && child.kind == Kind::Block) {
            block.children.retain_mut(|inner| self.sweep(inner));
        }
        live
    }
}
