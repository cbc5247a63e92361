//! Removes statements whose results nothing uses: dead functions, unused variables, discarded calls and logging.
//!
//! A discarded `ctx.evaluate` or `ctx.random` counts as dead. It changes costs and later random numbers, but no
//! decision rests on it.

use std::collections::HashSet;

use rsilab_ctx::CHARGED_CALLS;
use rsilab_record::Discarded;

use super::names::{Unit, is_builtin, written};
use crate::syntax_tree::{Kind, Node};

const DRAWS: &[&str] = &["random"];
/// Any other method may change the value that it is called on, or something else.
const READERS: &str = "case_info count endswith evaluate find format functions get index items join keys log lower model \
    parse print random remaining replace split splitlines startswith strip trial upper values walk";
const MUTATORS: &str = "add append clear discard extend insert pop popitem remove reverse setdefault sort update";

fn among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

#[derive(Default)]
struct Facts {
    /// Variables that only ever hold values made on the spot, so that changing them changes nothing else.
    private: HashSet<String>,
    /// Functions that change nothing outside themselves.
    harmless: HashSet<String>,
    live: HashSet<String>,
}

/// Returns how many calls with a discarded result it took out of live functions.
pub fn drop_dead_code(unit: &mut Unit) -> Discarded {
    let nodes = || unit.statements.iter().flat_map(|(_, statement)| statement.walk());
    let mut facts = Facts { private: private_variables(nodes()), ..Facts::default() };
    let functions: Vec<&Node> = nodes().filter(|node| node.kind == Kind::Def).collect();
    facts.harmless = functions.iter().map(|function| function.label.clone()).collect();
    while let Some(function) = functions.iter().find(|f| facts.harmless.contains(&f.label) && facts.reaches_out(f)) {
        facts.harmless.remove(&function.label);
    }
    let callers = [CHARGED_CALLS, DRAWS].map(|calls| (calls, callers_of(calls, &functions)));
    facts.live.extend([&unit.entry_point].into_iter().chain(&unit.exported).cloned());
    let mut known = 0;
    while known < facts.live.len() {
        known = facts.live.len();
        unit.statements.iter().rev().for_each(|(_, statement)| facts.mark(statement));
    }
    let mut dropped = Vec::new();
    unit.statements.retain(|(_, statement)| facts.is_live(statement));
    unit.statements.iter_mut().for_each(|(_, statement)| facts.sweep(statement, &mut dropped));
    let executed = || dropped.iter().filter(|statement| statement.kind != Kind::Def).flat_map(Node::walk);
    let [requests, draws] =
        callers.map(|(calls, callers)| executed().filter(|node| leads_to(calls, &callers, node)).count() as i32);
    Discarded { requests, draws }
}

fn leads_to(calls: &[&str], callers: &HashSet<String>, node: &Node) -> bool {
    match node.kind {
        Kind::Dot => calls.contains(&node.label.as_str()),
        Kind::Name => callers.contains(&node.label),
        _ => false,
    }
}

/// The functions that make one of these `ctx` calls, directly or not.
fn callers_of(calls: &[&str], functions: &[&Node]) -> HashSet<String> {
    let mut callers = HashSet::new();
    while let Some(next) =
        functions.iter().find(|f| !callers.contains(&f.label) && f.walk().any(|node| leads_to(calls, &callers, node)))
    {
        callers.insert(next.label.clone());
    }
    callers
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
            Kind::Method | Kind::Compound => return None,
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
        // Python's `:=` binds a name inside an expression.
        touched.extend(
            statement
                .header()
                .filter(|node| node.kind == Kind::Other && node.label == "NamedExpr")
                .map(|node| &node.children[0].label),
        );
        for callee in statement.header().filter(|node| node.kind == Kind::Call).map(|call| &call.children[0]) {
            match callee.kind {
                Kind::Dot if among(MUTATORS, &callee.label) => touched.push(private(&callee.children[0])?),
                Kind::Dot
                    if among(READERS, &callee.label)
                        || ["math", "json"].contains(&written(&callee.children[0].label)) => {}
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

    fn sweep(&self, statement: &mut Node, dropped: &mut Vec<Node>) {
        for block in statement.children.iter_mut().filter(|child| child.kind == Kind::Block) {
            dropped.extend(block.children.extract_if(.., |inner| !self.is_live(inner)));
            block.children.iter_mut().for_each(|inner| self.sweep(inner, dropped));
        }
    }
}
