//! One uniform syntax tree for every language: for `ctx.syntax`, coverage and the comparison of improvers.

use serde::Deserialize;

pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// A file's or a body's statements.
    Block,
    /// Parameters, then the body.
    Def,
    /// Its default, if it has one.
    Parameter,
    /// A target and a value.
    Assign,
    Update,
    Return,
    Expression,
    /// A condition and one or two blocks.
    If,
    /// A target, what it runs over, and a block.
    For,
    Break,
    Continue,
    Pass,
    Load,
    /// A loaded name, over the target that it is bound to.
    Alias,
    /// A name that is being bound.
    Target,
    Name,
    Number,
    String,
    Unary,
    Binary,
    /// A condition and the two values.
    Conditional,
    /// What is called, then the arguments.
    Call,
    Keyword,
    Spread,
    Dot,
    Index,
    Slice,
    List,
    Tuple,
    /// Keys and values in turn.
    Dict,
    Comprehension,
    Clause,
    Lambda,
    Format,
    /// Python only: a function that is called in ways that the text does not show.
    Method,
    /// Python only: any other statement, and any other expression.
    Compound,
    Other,
}

/// A node without its children, which follow it: kind, label, start, end and how many there are.
pub type FlatNode = (Kind, String, usize, usize, usize);

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    /// The name, operator or literal value.
    pub label: String,
    pub children: Vec<Node>,
    /// Byte offsets.
    pub start: usize,
    pub end: usize,
}

impl Node {
    /// `None` if the tree is too deep.
    pub fn from_rows(rows: &mut impl Iterator<Item = FlatNode>, depth: usize) -> Option<Self> {
        let (kind, label, start, end, count) = rows.next().filter(|_| depth < 2 * MAX_DEPTH)?;
        let children = (0..count).map(|_| Self::from_rows(rows, depth + 1)).collect::<Option<_>>()?;
        Some(Self { kind, label, children, start, end })
    }

    /// This node and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children.iter().rev());
            Some(node)
        })
    }

    /// A statement's nodes without those of the blocks that it holds.
    pub fn header(&self) -> impl Iterator<Item = &Node> {
        self.children.iter().filter(|child| child.kind != Kind::Block).flat_map(Node::walk)
    }

    /// The statements directly inside a statement.
    pub fn body(&self) -> impl Iterator<Item = &Node> {
        self.children.iter().filter(|child| child.kind == Kind::Block).flat_map(|block| &block.children)
    }
}

/// Turns byte offsets into line numbers.
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.0.partition_point(|&end| end < offset) as u32 + 1
    }
}
