//! Which statements ran.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use rsilab_record::{Files, Lines};
use starlark::codemap::FileSpanRef;
use starlark::eval::{BeforeStmtFunc, BeforeStmtFuncDyn, Evaluator};

use super::load::parse;
use crate::syntax_tree::{Kind, LineIndex, Node};

/// Byte offsets by path. The library's own coverage mode reads a clock at each statement; this hook does not.
#[derive(Clone, Default)]
pub struct Coverage(Rc<RefCell<BTreeMap<String, HashSet<usize>>>>);

impl<'e> BeforeStmtFuncDyn<'e> for Coverage {
    fn call<'v>(&mut self, at: FileSpanRef, _continued: bool, _: &mut Evaluator<'v, '_, 'e>) -> starlark::Result<()> {
        let (mut files, offset) = (self.0.borrow_mut(), at.span.begin().get() as usize);
        if let Some(offsets) = files.get_mut(at.file.filename()) {
            offsets.insert(offset);
        } else {
            files.insert(at.file.filename().to_owned(), HashSet::from([offset]));
        }
        Ok(())
    }
}

impl Coverage {
    pub fn watch(&self, eval: &mut Evaluator<'_, '_, '_>) {
        eval.before_stmt_for_dap(BeforeStmtFunc::from_dyn(Box::new(self.clone())));
    }

    /// Adds what the hook cannot see: top-level statements, which ran as the file loaded, and the one-line functions
    /// that the optimiser inlines, which count as run once a statement that names them has.
    pub fn lines(self, files: &Files) -> Lines {
        let hits = self.0.take();
        let trees: Vec<(&String, Node)> =
            files.iter().filter_map(|(path, text)| Some((path, parse(path, text).ok()?))).collect();
        let (mut ran, mut inlined) = (Vec::new(), Vec::new());
        for (path, tree) in &trees {
            for top in &tree.children {
                ran.push((*path, top));
                for statement in top.walk().filter(|node| node.kind == Kind::Block).flat_map(|block| &block.children) {
                    if top.kind != Kind::Def || hits.get(*path).is_some_and(|hits| was_hit(statement, hits)) {
                        ran.push((*path, statement));
                    }
                }
                let first =
                    top.body().find(|node| node.kind != Kind::Expression || node.children[0].kind != Kind::String);
                if let Some(first) = first.filter(|first| top.kind == Kind::Def && first.kind == Kind::Return) {
                    inlined.push((&top.label, (*path, first)));
                }
            }
        }
        let mut visited = 0;
        while let Some(&(_, statement)) = ran.get(visited) {
            for name in statement.header().filter(|node| matches!(node.kind, Kind::Name | Kind::Alias)) {
                ran.extend(inlined.extract_if(.., |(function, _)| **function == name.label).map(|(_, body)| body));
            }
            visited += 1;
        }
        let indices: BTreeMap<_, _> = files.iter().map(|(path, text)| (path, LineIndex::new(text))).collect();
        let mut lines = Lines::new();
        for (path, statement) in ran {
            lines.entry(path.clone()).or_default().insert(indices[path].line(statement.start));
        }
        lines
    }
}

/// The optimiser may report a statement at one of its expressions, or fold an `if` into its body.
fn was_hit(statement: &Node, hits: &HashSet<usize>) -> bool {
    statement.walk().any(|node| hits.contains(&node.start))
}
