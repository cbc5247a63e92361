//! Removes what can be seen, from the text alone, never to run or to be only a label.

use crate::syntax_tree::{Kind, Node};

/// The key under which an answer describes itself.
const LABEL: &str = "hypothesis";

fn is_label(node: &Node) -> bool {
    node.kind == Kind::String && node.label == LABEL
}

/// Whether the code ever names that key other than to write it in a dict.
pub fn reads_labels<'a>(nodes: impl Iterator<Item = &'a Node>) -> bool {
    nodes.filter(|node| node.kind != Kind::Dict).any(|node| node.children.iter().any(is_label))
}

pub fn simplify(node: &mut Node, drop_labels: bool) {
    node.children.iter_mut().for_each(|child| simplify(child, drop_labels));
    match node.kind {
        Kind::Block => {
            let mut statements: Vec<Node> = std::mem::take(&mut node.children).into_iter().flat_map(taken).collect();
            let leaves = |node: &Node| matches!(node.kind, Kind::Return | Kind::Break | Kind::Continue);
            statements.truncate(statements.iter().position(leaves).map_or(usize::MAX, |last| last + 1));
            node.children = statements;
        }
        Kind::Conditional => {
            if let Some(truth) = truth(&node.children[0]) {
                *node = node.children.swap_remove(if truth { 1 } else { 2 });
            }
        }
        Kind::Dict if drop_labels => {
            if let Some(pair) = node.children.chunks(2).position(|pair| is_label(&pair[0])) {
                node.children.drain(2 * pair..2 * pair + 2);
            }
        }
        _ => {}
    }
}

/// The statements that stand for this one once a constant condition is decided.
fn taken(mut statement: Node) -> Vec<Node> {
    match statement.kind {
        Kind::If => match truth(&statement.children[0]) {
            Some(truth) => {
                statement.children.drain(..).nth(if truth { 1 } else { 2 }).map_or(Vec::new(), |b| b.children)
            }
            None => vec![statement],
        },
        Kind::For if truth(&statement.children[1]) == Some(false) => Vec::new(),
        _ => vec![statement],
    }
}

fn truth(node: &Node) -> Option<bool> {
    let number = |node: &Node| node.label.parse::<f64>().ok().filter(|_| node.kind == Kind::Number);
    match (node.kind, node.label.as_str(), &node.children[..]) {
        (Kind::Name, "True", _) => Some(true),
        (Kind::Name, "False" | "None", _) => Some(false),
        (Kind::Number, ..) => Some(number(node)? != 0.0),
        (Kind::String, text, _) => Some(!text.is_empty()),
        (Kind::List | Kind::Tuple | Kind::Dict, _, items) => Some(!items.is_empty()),
        (Kind::Unary, "not", [inner]) => Some(!truth(inner)?),
        (Kind::Binary, operator @ ("and" | "or"), [left, right]) => {
            let deciding = Some(operator == "or");
            let (left, right) = (truth(left), truth(right));
            if left == deciding || right == deciding { deciding } else { left.and(right) }
        }
        (Kind::Binary, operator, [left, right]) => {
            let order = number(left)?.partial_cmp(&number(right)?)?;
            match operator {
                "==" => Some(order.is_eq()),
                "!=" => Some(order.is_ne()),
                "<" => Some(order.is_lt()),
                "<=" => Some(order.is_le()),
                ">" => Some(order.is_gt()),
                ">=" => Some(order.is_ge()),
                _ => None,
            }
        }
        _ => None,
    }
}
