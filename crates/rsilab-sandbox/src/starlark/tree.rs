//! One uniform syntax tree, for `ctx.syntax`, coverage and the comparison of improvers.

use starlark::syntax::AstModule;
use starlark_syntax::codemap::Span;
use starlark_syntax::syntax::ast::{
    ArgumentP, AssignTargetP, AstAssignTarget, AstExpr, AstLiteral, AstParameter, AstStmt, Clause, ClauseP, ExprP,
    ForClause, ParameterP, StmtP,
};

pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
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
}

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
    /// `None` past [`MAX_DEPTH`].
    pub fn of(ast: &AstModule) -> Option<Self> {
        block(ast.statement(), 0)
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

fn node(kind: Kind, label: impl Into<String>, span: Span, children: Vec<Node>) -> Node {
    Node { kind, label: label.into(), children, start: span.begin().get() as usize, end: span.end().get() as usize }
}

fn deeper(depth: usize) -> Option<usize> {
    (depth < MAX_DEPTH).then_some(depth + 1)
}

fn block(body: &AstStmt, depth: usize) -> Option<Node> {
    let (mut statements, mut pending) = (Vec::new(), vec![body]);
    while let Some(next) = pending.pop() {
        match &next.node {
            StmtP::Statements(inner) => pending.extend(inner.iter().rev()),
            _ => statements.push(statement(next, depth)?),
        }
    }
    Some(node(Kind::Block, "", body.span, statements))
}

fn statement(ast: &AstStmt, depth: usize) -> Option<Node> {
    let depth = deeper(depth)?;
    let value = |ast| expression(ast, depth);
    let (kind, label, children) = match &ast.node {
        StmtP::Statements(_) => return block(ast, depth),
        StmtP::Break => (Kind::Break, String::new(), vec![]),
        StmtP::Continue => (Kind::Continue, String::new(), vec![]),
        StmtP::Pass => (Kind::Pass, String::new(), vec![]),
        StmtP::Return(result) => (Kind::Return, String::new(), result.iter().map(value).collect::<Option<_>>()?),
        StmtP::Expression(inner) => (Kind::Expression, String::new(), vec![value(inner)?]),
        StmtP::Assign(assign) => (Kind::Assign, String::new(), vec![target(&assign.lhs, depth)?, value(&assign.rhs)?]),
        StmtP::AssignModify(left, operator, right) => {
            (Kind::Update, operator.to_string().trim().to_owned(), vec![target(left, depth)?, value(right)?])
        }
        StmtP::If(condition, body) => (Kind::If, String::new(), vec![value(condition)?, block(body, depth)?]),
        StmtP::IfElse(condition, bodies) => {
            (Kind::If, String::new(), vec![value(condition)?, block(&bodies.0, depth)?, block(&bodies.1, depth)?])
        }
        StmtP::For(each) => {
            (Kind::For, String::new(), vec![target(&each.var, depth)?, value(&each.over)?, block(&each.body, depth)?])
        }
        StmtP::Def(def) => (Kind::Def, def.name.ident.clone(), function(&def.params, block(&def.body, depth)?, depth)?),
        StmtP::Load(load) => {
            let aliases = load.args.iter().map(|alias| {
                let local = node(Kind::Target, &alias.local.ident, alias.local.span, vec![]);
                node(Kind::Alias, &alias.their.node, alias.span(), vec![local])
            });
            (Kind::Load, load.module.node.clone(), aliases.collect())
        }
    };
    Some(node(kind, label, ast.span, children))
}

fn function(parameters: &[AstParameter], body: Node, depth: usize) -> Option<Vec<Node>> {
    let mut children = Vec::new();
    for parameter in parameters {
        let named = |name: &str, default| node(Kind::Parameter, name, parameter.span, default);
        children.push(match &parameter.node {
            ParameterP::Normal(name, _, default) => {
                named(&name.ident, default.iter().map(|value| expression(value, depth)).collect::<Option<_>>()?)
            }
            ParameterP::Args(name, _) => node(Kind::Spread, "*", parameter.span, vec![named(&name.ident, vec![])]),
            ParameterP::KwArgs(name, _) => node(Kind::Spread, "**", parameter.span, vec![named(&name.ident, vec![])]),
            ParameterP::NoArgs | ParameterP::Slash => continue,
        });
    }
    children.push(body);
    Some(children)
}

fn target(ast: &AstAssignTarget, depth: usize) -> Option<Node> {
    let depth = deeper(depth)?;
    Some(match &ast.node {
        AssignTargetP::Identifier(name) => node(Kind::Target, &name.ident, ast.span, vec![]),
        AssignTargetP::Tuple(parts) => {
            node(Kind::Tuple, "", ast.span, parts.iter().map(|part| target(part, depth)).collect::<Option<_>>()?)
        }
        AssignTargetP::Index(pair) => node(Kind::Index, "", ast.span, expressions([&pair.0, &pair.1], depth)?),
        AssignTargetP::Dot(owner, name) => node(Kind::Dot, &name.node, ast.span, expressions([&**owner], depth)?),
    })
}

fn expressions<'a>(asts: impl IntoIterator<Item = &'a AstExpr>, depth: usize) -> Option<Vec<Node>> {
    asts.into_iter().map(|ast| expression(ast, depth)).collect()
}

fn expression(ast: &AstExpr, depth: usize) -> Option<Node> {
    let depth = deeper(depth)?;
    let over = |kind, label: &str, parts: &[&AstExpr]| {
        Some(node(kind, label, ast.span, expressions(parts.iter().copied(), depth)?))
    };
    match &ast.node {
        ExprP::Identifier(name) => over(Kind::Name, &name.ident, &[]),
        ExprP::Literal(AstLiteral::Int(number)) => over(Kind::Number, &number.node.to_string(), &[]),
        ExprP::Literal(AstLiteral::Float(number)) => over(Kind::Number, &format!("{:?}", number.node), &[]),
        ExprP::Literal(AstLiteral::String(text)) => over(Kind::String, &text.node, &[]),
        ExprP::Literal(other) => over(Kind::String, &other.to_string(), &[]),
        ExprP::Not(inner) => over(Kind::Unary, "not", &[inner]),
        ExprP::Minus(inner) => over(Kind::Unary, "-", &[inner]),
        ExprP::Plus(inner) => over(Kind::Unary, "+", &[inner]),
        ExprP::BitNot(inner) => over(Kind::Unary, "~", &[inner]),
        ExprP::Op(left, operator, right) => over(Kind::Binary, operator.to_string().trim(), &[left, right]),
        ExprP::If(parts) => over(Kind::Conditional, "", &[&parts.0, &parts.1, &parts.2]),
        ExprP::Dot(owner, name) => over(Kind::Dot, &name.node, &[owner]),
        ExprP::Index(parts) => over(Kind::Index, "", &[&parts.0, &parts.1]),
        ExprP::Index2(parts) => over(Kind::Index, "", &[&parts.0, &parts.1, &parts.2]),
        ExprP::Slice(whole, from, to, step) => {
            let bounds = [from, to, step];
            let shape = bounds.map(|bound| if bound.is_some() { "_" } else { "" }).join(":");
            let parts: Vec<&AstExpr> =
                [&**whole].into_iter().chain(bounds.into_iter().flat_map(Option::as_deref)).collect();
            over(Kind::Slice, &shape, &parts)
        }
        ExprP::List(parts) => Some(node(Kind::List, "", ast.span, expressions(parts, depth)?)),
        ExprP::Tuple(parts) => Some(node(Kind::Tuple, "", ast.span, expressions(parts, depth)?)),
        ExprP::Dict(pairs) => {
            over(Kind::Dict, "", &pairs.iter().flat_map(|(key, value)| [key, value]).collect::<Vec<_>>())
        }
        ExprP::FString(format) => {
            over(Kind::Format, &format.format.node, &format.expressions.iter().collect::<Vec<_>>())
        }
        ExprP::Lambda(lambda) => {
            Some(node(Kind::Lambda, "", ast.span, function(&lambda.params, expression(&lambda.body, depth)?, depth)?))
        }
        ExprP::Call(callee, arguments) => {
            let mut call = over(Kind::Call, "", &[callee])?;
            for argument in &arguments.args {
                let value = expression(argument.expr(), depth)?;
                call.children.push(match &argument.node {
                    ArgumentP::Positional(_) => value,
                    ArgumentP::Named(name, _) => node(Kind::Keyword, &name.node, argument.span, vec![value]),
                    ArgumentP::Args(_) => node(Kind::Spread, "*", argument.span, vec![value]),
                    ArgumentP::KwArgs(_) => node(Kind::Spread, "**", argument.span, vec![value]),
                });
            }
            Some(call)
        }
        ExprP::ListComprehension(item, first, rest) => {
            clauses(over(Kind::Comprehension, "list", &[item])?, first, rest, depth)
        }
        ExprP::DictComprehension(pair, first, rest) => {
            clauses(over(Kind::Comprehension, "dict", &[&pair.0, &pair.1])?, first, rest, depth)
        }
    }
}

fn clauses(mut comprehension: Node, first: &ForClause, rest: &[Clause], depth: usize) -> Option<Node> {
    let each = |clause: &ForClause| {
        let parts = vec![target(&clause.var, depth)?, expression(&clause.over, depth)?];
        Some(node(Kind::Clause, "for", clause.var.span.merge(clause.over.span), parts))
    };
    comprehension.children.push(each(first)?);
    for clause in rest {
        comprehension.children.push(match clause {
            ClauseP::For(clause) => each(clause)?,
            ClauseP::If(condition) => node(Kind::Clause, "if", condition.span, vec![expression(condition, depth)?]),
        });
    }
    Some(comprehension)
}
