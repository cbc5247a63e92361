//! From Starlark's syntax tree to the uniform one.

use starlark::syntax::AstModule;
use starlark_syntax::codemap::Span;
use starlark_syntax::syntax::ast::{
    ArgumentP, AssignTargetP, AstAssignTarget, AstExpr, AstLiteral, AstParameter, AstStmt, Clause, ClauseP, ExprP,
    ForClause, ParameterP, StmtP,
};

use crate::syntax_tree::{Kind, MAX_DEPTH, Node};

/// `None` past [`MAX_DEPTH`].
pub fn lower(ast: &AstModule) -> Option<Node> {
    block(ast.statement(), 0)
}

/// The parser starts `(a + b) * c` at `a`. This widens such spans until their round brackets pair up.
pub fn balance(node: &mut Node, text: &str) {
    node.children.iter_mut().for_each(|child| balance(child, text));
    let mut spans: Vec<(usize, usize)> = node.children.iter().map(|child| (child.start, child.end)).collect();
    spans.sort_unstable();
    let Some((first, last)) = spans.first().zip(spans.last()) else { return };
    (node.start, node.end) = (node.start.min(first.0), node.end.max(last.1));
    // Only these have text of their own, such as a type or a path, in which a bracket need not be one.
    if matches!(node.kind, Kind::Def | Kind::Parameter | Kind::Load | Kind::Alias | Kind::Format | Kind::Block) {
        return;
    }
    let (mut from, mut open, mut unopened) = (node.start, 0, 0);
    for (start, end) in spans.into_iter().chain([(node.end, node.end)]) {
        let gap = text.get(from..start).unwrap_or_default();
        for letter in gap.lines().filter_map(|line| line.split('#').next()).flat_map(str::bytes) {
            match letter {
                b'(' => open += 1,
                b')' if open > 0 => open -= 1,
                b')' => unopened += 1,
                _ => {}
            }
        }
        from = end;
    }
    for _ in 0..unopened {
        node.start = text[..node.start].rfind('(').unwrap_or(node.start);
    }
    for _ in 0..open {
        node.end += text[node.end..].find(')').map_or(0, |at| at + 1);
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
