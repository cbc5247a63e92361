//! `ctx.formula`: the text of the expression that a function returns. A judge that takes a formula gets text, and the
//! program can still hold it as code, which an improver edits like any other.

use std::collections::BTreeMap;

use starlark::environment::FrozenModule;
use starlark::values::{Heap, OwnedFrozenValue, Value};

use crate::syntax_tree::{Kind, Node};

#[derive(Default)]
pub struct Formulas(Vec<(OwnedFrozenValue, String)>);

impl Formulas {
    /// `tree` is that of the module's `text`, and is balanced.
    pub fn add_module(&mut self, module: &FrozenModule, tree: &Node, text: &str) {
        let functions = tree.children.iter().filter(|statement| statement.kind == Kind::Def);
        // Of two with one name, the module holds the later.
        for function in BTreeMap::from_iter(functions.map(|function| (&function.label, function))).into_values() {
            let returned = returned_expression(function);
            let formula = returned.and_then(|expression| text.get(expression.start..expression.end));
            self.0.extend(module.get(&function.label).ok().zip(formula.map(str::to_owned)));
        }
    }

    pub fn text_of<'v>(&self, function: Value<'v>, heap: Heap<'v>) -> Option<&str> {
        let found = self.0.iter().find(|(known, _)| heap.access_owned_frozen_value(known).ptr_eq(function));
        found.map(|(_, text)| text.as_str())
    }
}

/// Only a docstring may come before it.
fn returned_expression(function: &Node) -> Option<&Node> {
    let is_docstring = |it: &&Node| it.kind == Kind::Expression && it.children.iter().all(|it| it.kind == Kind::String);
    function.body().find(|it| !is_docstring(it)).filter(|first| first.kind == Kind::Return)?.children.first()
}
