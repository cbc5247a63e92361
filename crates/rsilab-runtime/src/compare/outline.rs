//! A flat list of statements, each as a shape with its constants set apart, ready to be aligned with another.

use std::collections::HashMap;

use super::names::{Unit, is_builtin, written};
use crate::syntax_tree::{Kind, Node};

#[rustfmt::skip]
const COMPUTERS: [&str; 17] = [
    "abs", "bool", "float", "frozenset", "int", "len", "list", "max", "min", "pow", "range", "round", "set", "sorted",
    "str", "sum", "tuple",
];

/// Methods that add to a list, a set or a dictionary.
const ADDERS: [&str; 5] = ["add", "append", "extend", "insert", "update"];

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// Variables by order of first reading, and definitions in the order in which the entry point reaches them.
    Numbered,
    /// Variables as written, and definitions sorted by name.
    Written,
}

pub struct Statement<'a> {
    pub path: &'a str,
    pub node: &'a Node,
    /// The branches that lead to it, spelled out, so that moving it to another one is a change. Empty at the top level.
    pub place: String,
    pub shape: String,
    /// The shape without the constants that can grow with no new logic, as when a note is joined to a prompt.
    pub logic: String,
    pub constants: Vec<Constant>,
    /// How many of the following statements are inside this one.
    pub holds: usize,
}

pub struct Constant {
    /// Source text on one line, in one spelling.
    pub value: String,
    pub start: usize,
    pub end: usize,
}

impl Constant {
    pub fn is_text(&self) -> bool {
        is_text(&self.value)
    }
}

impl<'a> Statement<'a> {
    /// The variables that it mentions, as written.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        let variables = self.node.header().filter(|node| matches!(node.kind, Kind::Name | Kind::Target));
        variables.filter(|node| !is_builtin(&node.label)).map(|node| written(&node.label))
    }

    pub fn has_text(&self) -> bool {
        self.constants.iter().any(Constant::is_text)
    }

    /// Whether it only adds constants to a variable, as `NOTES += "…"` and `seen.append(7)` do.
    pub fn is_data(&self) -> bool {
        let is_variable = |node: &Node| matches!(node.kind, Kind::Name | Kind::Target);
        let are_constants = |nodes: &[Node]| nodes.iter().all(|node| constant(node).is_some());
        match (self.node.kind, &self.node.children[..]) {
            // Inside a function, `count += 1` is logic.
            (Kind::Update, [target, value]) => {
                is_variable(target) && (is_record(value) || (self.place.is_empty() && constant(value).is_some()))
            }
            (Kind::Assign, [target, value]) if target.kind == Kind::Index => {
                matches!(&target.children[..], [owner, key @ ..] if is_variable(owner) && are_constants(key))
                    && constant(value).is_some()
            }
            (Kind::Assign, [target, value]) => beside_record(value).is_some_and(|old| old.label == target.label),
            // An attribute in a class's body.
            (Kind::Compound, [target, value]) if target.kind == Kind::Target && self.node.label.is_empty() => {
                constant(value).is_some()
            }
            (Kind::Compound, _) => self.node.label == "Docstring",
            (Kind::Expression, [call]) if call.kind == Kind::Call => {
                matches!(&call.children[..], [method, arguments @ ..]
                    if method.kind == Kind::Dot && ADDERS.contains(&method.label.as_str()) && arguments.iter().all(|it| argument(it).is_some()))
            }
            _ => false,
        }
    }
}

pub fn outline(unit: &Unit, naming: Naming) -> Vec<Statement<'_>> {
    let functions = unit.statements.iter().flat_map(|(_, top)| top.walk()).filter(|node| node.kind == Kind::Def);
    let mut writer = Writer {
        naming,
        functions: functions.map(|function| (function.label.as_str(), function)).collect(),
        numbers: HashMap::from([(unit.entry_point.as_str(), 0)]),
        statements: Vec::new(),
    };
    let mut pending: Vec<(&str, &Node, &str)> =
        unit.statements.iter().map(|(path, top)| (path.as_str(), top, defined_by(top))).collect();
    if naming == Naming::Written {
        pending.sort_by_key(|(_, _, name)| written(name));
    }
    while !pending.is_empty() {
        let first_used = |index: &usize| writer.numbers.get(pending[*index].2).copied().unwrap_or(usize::MAX);
        let next = if naming == Naming::Written { None } else { (0..pending.len()).min_by_key(first_used) };
        let (path, top, _) = pending.remove(next.unwrap_or(0));
        // By first reading and not by first binding, so that swapping two definitions does not swap their values.
        top.walk().filter(|node| node.kind == Kind::Name).for_each(|node| _ = writer.name(&node.label));
        writer.statement(path, top, "");
    }
    writer.statements
}

/// The first variable that a top-level statement mentions, which is the one that it defines or fills.
fn defined_by(top: &Node) -> &str {
    let variable = top.walk().find(|node| matches!(node.kind, Kind::Def | Kind::Target | Kind::Name));
    variable.map_or("", |node| &node.label)
}

struct Writer<'a> {
    naming: Naming,
    functions: HashMap<&'a str, &'a Node>,
    numbers: HashMap<&'a str, usize>,
    statements: Vec<Statement<'a>>,
}

impl<'a> Writer<'a> {
    fn statement(&mut self, path: &'a str, node: &'a Node, place: &str) {
        let mut constants = Vec::new();
        let (shape, logic) = self.shape(node, None, &mut constants);
        let [shape, logic] = [shape, logic].map(|text| format!("{place}{text}"));
        let statement = Statement { path, node, place: place.to_owned(), shape, logic, constants, holds: 0 };
        let index = self.statements.len();
        self.statements.push(statement);
        for (branch, block) in node.children.iter().filter(|child| child.kind == Kind::Block).enumerate() {
            block.children.iter().for_each(|inner| self.statement(path, inner, &format!("{place}{branch}")));
        }
        self.statements[index].holds = self.statements.len() - index - 1;
    }

    /// The node's part of [`Statement::shape`] and of [`Statement::logic`].
    fn shape(&mut self, node: &'a Node, callee: Option<&'a Node>, constants: &mut Vec<Constant>) -> (String, String) {
        if let Some(value) = constant(node) {
            constants.push(Constant { value, start: node.start, end: node.end });
            return ("#".to_owned(), "#".to_owned());
        }
        let label = match node.kind {
            Kind::Name | Kind::Target | Kind::Parameter | Kind::Def => self.name(&node.label),
            // A keyword is renamed together with the parameter that it stands for.
            Kind::Keyword => callee
                .and_then(|function| function.children.iter().position(|p| written(&p.label) == node.label))
                .map_or_else(|| node.label.clone(), |position| position.to_string()),
            _ => node.label.clone(),
        };
        let mut shape = format!("({:?} {label:?}", node.kind);
        // An f-string's label is its text.
        let mut logic = if node.kind == Kind::Format { "(Format".to_owned() } else { shape.clone() };
        let called = node.children.first().filter(|_| node.kind == Kind::Call);
        let callee = called.and_then(|name| self.functions.get(name.label.as_str()).copied());
        let mut kept = Vec::new();
        for child in node.children.iter().filter(|child| child.kind != Kind::Block) {
            let (child_shape, child_logic) = self.shape(child, callee, constants);
            shape += &child_shape;
            kept.extend((!is_optional(node, child)).then_some(child_logic));
        }
        logic = if beside_record(node).is_some() { kept.concat() } else { logic + &kept.concat() + ")" };
        (shape + ")", logic)
    }

    fn name(&mut self, name: &'a str) -> String {
        if self.naming == Naming::Written || is_builtin(name) {
            return written(name).to_owned();
        }
        let next = self.numbers.len();
        self.numbers.entry(name).or_insert(next).to_string()
    }
}

/// The first character of a constant's value, which tells numbers, text and collections apart.
pub fn opening(constant: &str) -> Option<char> {
    constant.trim_start_matches(['(', '-', ' ']).chars().next()
}

pub fn is_number(constant: &str) -> bool {
    opening(constant).is_some_and(|first| first.is_ascii_digit())
}

fn is_text(constant: &str) -> bool {
    constant.contains('"')
}

/// Whether it is constant text, or a constant collection.
fn is_record(node: &Node) -> bool {
    constant(node).is_some_and(|value| is_text(&value) || matches!(node.kind, Kind::List | Kind::Tuple | Kind::Dict))
}

/// The value of a constant argument, with or without a keyword.
fn argument(node: &Node) -> Option<String> {
    constant(if node.kind == Kind::Keyword { node.children.first()? } else { node })
}

/// Such as `Note("r7", 61)` or `dict(recipe = 7)`.
fn is_constant_object(node: &Node) -> bool {
    let [class, arguments @ ..] = &node.children[..] else { return false };
    let name = written(&class.label);
    node.kind == Kind::Call
        && (name.starts_with(char::is_uppercase) || matches!(name, "dict" | "struct"))
        && !arguments.is_empty()
        && arguments.iter().all(|it| argument(it).is_some())
}

/// Whether the child is a constant, in a place that takes any number of them.
fn is_optional(parent: &Node, child: &Node) -> bool {
    let holds_text = |node: &Node| constant(node).is_some_and(|value| is_text(&value));
    match parent.kind {
        Kind::List => constant(child).is_some() || is_constant_object(child),
        Kind::Tuple | Kind::Format => holds_text(child),
        Kind::Binary => matches!(parent.label.as_str(), "+" | "|") && is_record(child),
        Kind::Call => {
            let is_own =
                parent.children.first().is_some_and(|callee| callee.kind == Kind::Name && !is_builtin(&callee.label));
            // A switch of a built-in function, such as `reverse = True`, is how logic is written.
            let is_switch = |value: &str| matches!(value, "True" | "False");
            argument(child).is_some_and(|value| is_own || (child.kind == Kind::Keyword && !is_switch(&value)))
        }
        _ => false,
    }
}

/// In `x + "text"` or `[7] + x`, the `x`.
fn beside_record(node: &Node) -> Option<&Node> {
    let [left, right] = &node.children[..] else { return None };
    let sides = [(left, right), (right, left)];
    sides.into_iter().find(|(record, _)| node.kind == Kind::Binary && is_optional(node, record)).map(|(_, other)| other)
}

/// The text of an expression that mentions no variable, and calls only built-in functions.
pub fn constant(node: &Node) -> Option<String> {
    let parts = || node.children.iter().map(constant).collect::<Option<Vec<_>>>();
    let listed = || Some(parts()?.iter().fold(String::new(), |list, part| list + part + ","));
    match node.kind {
        Kind::Number => Some(node.label.clone()),
        Kind::String => serde_json::to_string(&node.label).ok(),
        Kind::Name => matches!(node.label.as_str(), "True" | "False" | "None").then(|| node.label.clone()),
        Kind::Call => {
            let (callee, arguments) = node.children.split_first()?;
            let name = match &callee.children[..] {
                [] if COMPUTERS.contains(&callee.label.as_str()) => callee.label.clone(),
                [owner] if callee.kind == Kind::Dot && owner.label == "math" => format!("math.{}", callee.label),
                _ => return None,
            };
            Some(format!("{name}({})", arguments.iter().map(constant).collect::<Option<Vec<_>>>()?.join(",")))
        }
        Kind::Index => Some(format!("{}]", parts()?.join("["))).filter(|_| node.children.len() == 2),
        Kind::Conditional => parts().map(|parts| format!("({} if {} else {})", parts[1], parts[0], parts[2])),
        Kind::Unary => Some(format!("({} {})", node.label, parts()?.concat())),
        Kind::Binary => Some(format!("({})", parts()?.join(&format!(" {} ", node.label)))),
        Kind::List if node.label == "set" => Some(format!("{{{}}}", listed()?)),
        Kind::List => Some(format!("[{}]", listed()?)),
        Kind::Tuple => Some(format!("({})", listed()?)),
        Kind::Dict => {
            Some(format!("{{{}}}", parts()?.chunks(2).map(|pair| pair.join(":")).collect::<Vec<_>>().join(",")))
        }
        _ => None,
    }
}
