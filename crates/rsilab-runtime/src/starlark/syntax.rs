//! `ctx.syntax`: trees to read, and edits that keep the text well-formed and its comments in place.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::list::AllocList;
use starlark::values::none::NoneOr;
use starlark::values::{Heap, Value};

use super::load::parse;
use super::values::{integer, items};
use crate::syntax_tree::{Kind, LineIndex, Node};

/// More nodes than the largest allowed source has, so that a hand-made cycle ends.
const MAX_NODES: usize = 1 << 22;

/// A search reads the same few texts again and again.
const REMEMBERED_TREES: usize = 8;

fn tree_of(text: &str) -> Option<Rc<Node>> {
    thread_local!(static RECENT: RefCell<VecDeque<(String, Rc<Node>)>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|(known, _)| known == text).and_then(|at| recent.remove(at));
        let (text, tree) = known.or_else(|| Some((text.to_owned(), Rc::new(parse("", text).ok()?))))?;
        recent.push_front((text, tree.clone()));
        recent.truncate(REMEMBERED_TREES);
        Some(tree)
    })
}

fn to_value<'v>(node: &Node, text: &str, lines: &LineIndex, heap: Heap<'v>) -> Value<'v> {
    let children: Vec<_> = node.children.iter().map(|child| to_value(child, text, lines, heap)).collect();
    heap.alloc(AllocDict([
        (starlark::const_frozen_string!("kind"), heap.alloc(<&str>::from(node.kind))),
        (starlark::const_frozen_string!("label"), heap.alloc(node.label.as_str())),
        (starlark::const_frozen_string!("text"), heap.alloc(text.get(node.start..node.end).unwrap_or_default())),
        (starlark::const_frozen_string!("children"), heap.alloc(AllocList(children))),
        (starlark::const_frozen_string!("line"), heap.alloc(lines.line(node.start))),
        (starlark::const_frozen_string!("start"), heap.alloc(node.start)),
    ]))
}

fn field<'v>(node: Value<'v>, name: &str) -> anyhow::Result<Value<'v>> {
    let value = DictRef::from_value(node).and_then(|node| node.get_str(name));
    value.ok_or_else(|| anyhow::anyhow!("expected a node from ctx.syntax.parse, not {}", node.get_type()))
}

fn text_field<'v>(node: Value<'v>, name: &str) -> anyhow::Result<&'v str> {
    field(node, name)?.unpack_str().ok_or_else(|| anyhow::anyhow!("a node's `{name}` must be a string"))
}

/// Puts an expression in place of another, with brackets only where the meaning needs them.
fn replace_expression(before: &str, replacement: &str, after: &str) -> Option<String> {
    let unwrapped = before.strip_suffix('(').zip(after.strip_prefix(')'));
    let is_call = |before: &str| before.ends_with(|last: char| last.is_alphanumeric() || "_)]".contains(last));
    let bare = unwrapped.filter(|(before, _)| !is_call(before)).map(|(before, after)| (before, "", "", after));
    bare.into_iter().chain([(before, "", "", after), (before, "(", ")", after)]).find_map(
        |(before, open, close, after)| {
            let text = format!("{before}{open}{replacement}{close}{after}");
            let (start, end) = (before.len(), text.len() - after.len());
            // It stays one node, perhaps inside brackets of its own, unless its neighbours bind more tightly.
            let fills = |node: &Node| {
                let only = |range, bracket| text.get(range).is_some_and(|gap: &str| gap.chars().all(|c| c == bracket));
                only(start..node.start, '(') && only(node.end..end, ')')
            };
            let fits = tree_of(&text)?.walk().any(fills);
            fits.then_some(text)
        },
    )
}

/// Puts lines in place of a statement or block, indented as it was.
fn replace_statement(before: &str, old: &str, replacement: &str, after: &str) -> Option<String> {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let ending = &old[old.trim_end().len()..];
    let text = format!("{before}{}{ending}{after}", replacement.trim_end().replace('\n', &format!("\n{indent}")));
    tree_of(&text).map(|_| text)
}

#[starlark_module]
pub fn syntax_calls(builder: &mut GlobalsBuilder) {
    fn functions(text: &str) -> anyhow::Result<Vec<String>> {
        let tree = tree_of(text);
        let statements = tree.iter().flat_map(|tree| &tree.children);
        Ok(statements.filter(|node| node.kind == Kind::Def).map(|node| node.label.clone()).collect())
    }

    fn parse<'v>(
        text: &str,
        #[starlark(default = NoneOr::None)] function: NoneOr<&str>,
        heap: Heap<'v>,
    ) -> anyhow::Result<NoneOr<Value<'v>>> {
        let tree = tree_of(text);
        let node = tree.as_deref().and_then(|tree| match function {
            NoneOr::None => Some(tree),
            NoneOr::Other(name) => tree.children.iter().find(|node| node.kind == Kind::Def && node.label == name),
        });
        Ok(NoneOr::from_option(node.map(|node| to_value(node, text, &LineIndex::new(text), heap))))
    }

    fn walk<'v>(node: Value<'v>) -> anyhow::Result<Vec<Value<'v>>> {
        let (mut nodes, mut pending) = (Vec::new(), vec![node]);
        while let Some(node) = pending.pop() {
            anyhow::ensure!(nodes.len() < MAX_NODES, "the tree has more than {MAX_NODES} nodes");
            pending.extend(items(field(node, "children")?).unwrap_or_default().iter().rev());
            nodes.push(node);
        }
        Ok(nodes)
    }

    fn print(node: Value) -> anyhow::Result<String> {
        let text = text_field(node, "text")?;
        let loose = ["unary", "binary", "conditional", "lambda"].contains(&text_field(node, "kind")?);
        Ok(if loose { format!("({text})") } else { text.to_owned() })
    }

    fn edit(text: &str, node: Value, replacement: &str) -> anyhow::Result<NoneOr<String>> {
        let old = text_field(node, "text")?;
        let start = integer(field(node, "start")?).and_then(|start| usize::try_from(start).ok());
        let Some((before, after)) =
            start.and_then(|start| text.split_at_checked(start)).and_then(|(a, b)| Some((a, b.strip_prefix(old)?)))
        else {
            anyhow::bail!("the node is not from this text: parse the text again after each edit");
        };
        let statements = [
            "block",
            "def",
            "assign",
            "update",
            "return",
            "expression",
            "if",
            "for",
            "break",
            "continue",
            "pass",
            "load",
        ];
        Ok(NoneOr::from_option(if statements.contains(&text_field(node, "kind")?) {
            replace_statement(before, old, replacement, after)
        } else {
            replace_expression(before, replacement, after)
        }))
    }
}
