//! Follows constants into statements whose logic changed, so that rewording a line does not hide a fitted number.

use std::collections::HashMap;

use super::bindings::only_returned;
use super::names::written;
use super::outline::{Statement, constant, is_number, opening};
use crate::syntax_tree::{Kind, Node};

/// A constant, or a variable that stands for one, as it is used.
pub struct Operand<'a> {
    pub path: &'a str,
    pub node: &'a Node,
    pub value: String,
    /// The operator that takes it, or the function and the position.
    role: String,
    /// The other operands.
    beside: String,
}

/// The operands of the `old` statements that have another value in the `new` ones, each with that value.
pub fn retuned<'a>(old: &[&Statement<'a>], new: &[&Statement<'a>]) -> Vec<(Operand<'a>, String)> {
    let (mut old, mut new) = (operands(old), operands(new));
    let mut retuned = Vec::new();
    let likenesses: [fn(&Operand<'_>, &Operand<'_>) -> bool; 3] =
        [|a, b| (&a.beside, &a.value) == (&b.beside, &b.value), |a, b| a.beside == b.beside, |a, b| a.value == b.value];
    for is_like in likenesses {
        for before in std::mem::take(&mut old) {
            match new.iter().position(|after| before.role == after.role && is_like(&before, after)) {
                Some(position) => retuned.push((before, new.remove(position).value)),
                None => old.push(before),
            }
        }
    }
    // What is left is paired in order, where a role has as many on both sides.
    [&mut old, &mut new].into_iter().for_each(|operands| operands.sort_by_key(|it| (it.path, it.node.start)));
    let count = |operands: &[Operand<'_>], role: &str| operands.iter().filter(|it| it.role == role).count();
    let has_partner: Vec<bool> = old.iter().map(|it| count(&old, &it.role) == count(&new, &it.role)).collect();
    for (before, _) in old.into_iter().zip(has_partner).filter(|(_, has_partner)| *has_partner) {
        let position = new.iter().position(|after| after.role == before.role);
        retuned.extend(position.map(|position| (before, new.remove(position).value)));
    }
    retuned.retain(|(before, value)| before.value != *value);
    retuned
}

fn operands<'a>(statements: &[&Statement<'a>]) -> Vec<Operand<'a>> {
    let parameters = statements.iter().flat_map(|statement| &statement.node.children);
    let named: HashMap<&str, String> =
        statements.iter().map(|it| it.node).chain(parameters).filter_map(definition).collect();
    let of_variable = |node: &Node| named.get(node.label.as_str()).filter(|_| node.kind == Kind::Name).cloned();
    let value_of = |node: &Node| match (node.kind, &node.children[..]) {
        (Kind::Index, [table, key]) if table.kind == Kind::Name => {
            Some(format!("{}[{}]", of_variable(table)?, constant(key)?))
        }
        (Kind::Call, [function]) if function.kind == Kind::Name => of_variable(function).or_else(|| constant(node)),
        _ => constant(node).or_else(|| of_variable(node)),
    };

    let mut operands = Vec::new();
    for statement in statements.iter().filter(|statement| definition(statement.node).is_none()) {
        let mut pending = vec![statement.node];
        while let Some(parent) = pending.pop() {
            let children = || parent.children.iter().filter(|child| child.kind != Kind::Block).enumerate();
            for (position, node) in children() {
                let Some(value) = value_of(node) else {
                    // The parts of an f-string have no places of their own.
                    pending.extend((node.kind != Kind::Format).then_some(node));
                    continue;
                };
                let others = children().filter(|(other, _)| *other != position).flat_map(|(_, other)| other.walk());
                let beside = others.map(|other| written(&other.label)).collect::<Vec<_>>().join(" ");
                operands.extend(role(parent, position, node, &value).map(|role| Operand {
                    path: statement.path,
                    node,
                    value,
                    role,
                    beside,
                }));
            }
        }
    }
    operands
}

/// The variable that an assignment or a default gives a constant value, or the function that only returns one.
fn definition(node: &Node) -> Option<(&str, String)> {
    match (node.kind, &node.children[..]) {
        (Kind::Assign, [target, value]) if target.kind == Kind::Target => Some((&target.label, constant(value)?)),
        (Kind::Parameter, [default]) => Some((&node.label, constant(default)?)),
        (Kind::Def, _) => Some((&node.label, constant(only_returned(node)?)?)),
        _ => None,
    }
}

/// `None` where a constant is no parameter, as in an index or a key.
fn role(parent: &Node, position: usize, node: &Node, value: &str) -> Option<String> {
    let place = match (parent.kind, parent.label.as_str()) {
        (Kind::Binary, "+" | "*" | "==" | "!=") => String::new(),
        (Kind::Binary | Kind::Keyword | Kind::For | Kind::Clause | Kind::Slice, _) => position.to_string(),
        (Kind::Conditional | Kind::Tuple | Kind::List | Kind::Return, _) if is_number(value) => position.to_string(),
        (Kind::Call, _) => format!("{} {position}", written(&parent.children.first()?.label)),
        _ => return None,
    };
    // A number is not replaced by text or by a list. An entry of a table is taken for a number.
    let sort = opening(value).filter(|_| !is_number(value) && node.kind != Kind::Index);
    Some(format!("{:?} {} {place} {sort:?}", parent.kind, parent.label))
}
