//! From files to a frozen entry point. Frozen modules cannot carry state from one run to the next.

use std::collections::HashMap;

use rsilab_ctx::{Role, check_files, entry_file};
use rsilab_record::{Code, ContentId, Failure, Limits, Outcome};
use starlark::environment::{FrozenModule, Module};
use starlark::eval::ReturnFileLoader;
use starlark::syntax::{AstModule, Dialect, DialectTypes};
use starlark::values::OwnedFrozenValue;
use starlark_syntax::codemap::CodeMap;
use starlark_syntax::lexer::{Lexer, Token};

use super::formulas::Formulas;
use super::globals::GLOBALS;
use super::run::{evaluator, failure_of};
use crate::syntax_tree::{MAX_DEPTH, Node};

const DIALECT: Dialect = Dialect { enable_f_strings: true, enable_types: DialectTypes::ParseOnly, ..Dialect::Extended };
const CACHED_MODULES: usize = 16;

pub struct Modules {
    limits: Limits,
    cache: HashMap<(Role, ContentId), Loaded>,
}

pub struct Loaded {
    pub result: Outcome<OwnedFrozenValue>,
    /// What the top-level statements cost. Every run pays it, so that the cache changes no result.
    pub steps: u64,
    /// Only a program can ask for them.
    pub formulas: Option<Formulas>,
}

impl Modules {
    pub fn new(limits: Limits) -> Self {
        Self { limits, cache: HashMap::new() }
    }

    pub fn get(&mut self, role: Role, code: &Code) -> &Loaded {
        if self.cache.len() >= CACHED_MODULES && !self.cache.contains_key(&(role, code.id)) {
            self.cache.clear();
        }
        self.cache.entry((role, code.id)).or_insert_with(|| {
            let allowed =
                if role == Role::Program { self.limits.steps_per_case } else { self.limits.steps_per_attempt };
            let (modules, formulas) = (HashMap::new(), (role == Role::Program).then(Formulas::default));
            let mut loader = Loader { code, limits: &self.limits, allowed, steps: 0, modules, formulas };
            Loaded { result: loader.entry_point(role), steps: loader.steps.min(allowed), formulas: loader.formulas }
        })
    }
}

struct Loader<'a> {
    code: &'a Code,
    limits: &'a Limits,
    allowed: u64,
    steps: u64,
    /// `None` while a file is being loaded.
    modules: HashMap<String, Option<FrozenModule>>,
    formulas: Option<Formulas>,
}

impl Loader<'_> {
    fn entry_point(&mut self, role: Role) -> Outcome<OwnedFrozenValue> {
        check_files(&self.code.files)?;
        let (path, name) = (entry_file(role, self.code, "star")?, role.entry_point());
        let function = self.load(path)?.get(name).ok().filter(|value| value.value().get_type() == "function");
        function.ok_or_else(|| Failure::error(format!("{path} has no entry point: add `def {name}(ctx):`")))
    }

    fn load(&mut self, path: &str) -> Outcome<FrozenModule> {
        if let Some(module) = self.modules.get(path) {
            return module.clone().ok_or_else(|| Failure::error(format!("{path} loads itself")));
        }
        let text = self
            .code
            .text(path)
            .ok_or_else(|| Failure::error(format!("cannot load {path}: it is not among the text files")))?;
        self.modules.insert(path.to_owned(), None);
        let (ast, mut tree) = parse_within_limit(path, text)?;
        let paths: Vec<String> = ast.loads().iter().map(|load| load.module_id.to_owned()).collect();
        let needed = paths.iter().map(|path| self.load(path)).collect::<Result<Vec<_>, _>>()?;
        let needed = paths.iter().map(String::as_str).zip(&needed).collect();
        let loader = ReturnFileLoader { modules: &needed };
        let frozen = Module::with_temp_heap(|module| {
            let allowed = self.allowed.saturating_sub(self.steps);
            let mut eval = evaluator(&module, self.limits, allowed)?;
            eval.set_loader(&loader);
            let result = eval.eval_module(ast, &GLOBALS).map(drop);
            self.steps += eval.get_total_tick_count();
            drop(eval);
            if self.steps > self.allowed {
                return Err(Failure::limit(format!("{path} passed the limit of steps as it loaded")));
            }
            result.map_err(|cause| failure_of(&cause))?;
            module.freeze().map_err(|cause| Failure::error(format!("{path}: {}", cause.err_msg)))
        })?;
        if let Some(formulas) = &mut self.formulas {
            super::lower::balance(&mut tree, text);
            formulas.add_module(&frozen, &tree, text);
        }
        self.modules.insert(path.to_owned(), Some(frozen.clone()));
        Ok(frozen)
    }
}

pub fn parse(path: &str, text: &str) -> Outcome<Node> {
    let (_, mut tree) = parse_within_limit(path, text)?;
    super::lower::balance(&mut tree, text);
    Ok(tree)
}

/// The limit on nesting keeps the parser and the compiler from overflowing the stack.
fn parse_within_limit(path: &str, text: &str) -> Outcome<(AstModule, Node)> {
    let too_deep = || Failure::limit(format!("{path} nests more than {MAX_DEPTH} levels deep"));
    if text.matches(['(', '[', '{']).count() > MAX_DEPTH && brackets_too_deep(text) {
        return Err(too_deep());
    }
    let ast = AstModule::parse(path, text.to_owned(), &DIALECT).map_err(|cause| failure_of(&cause))?;
    let tree = super::lower::lower(&ast).ok_or_else(too_deep)?;
    Ok((ast, tree))
}

fn brackets_too_deep(text: &str) -> bool {
    let mut depth = 0usize;
    let mut tokens = Lexer::new(text, &DIALECT, CodeMap::new(String::new(), text.to_owned())).map_while(Result::ok);
    tokens.any(|(_, token, _)| {
        match token {
            Token::OpeningRound | Token::OpeningSquare | Token::OpeningCurly => depth += 1,
            Token::ClosingRound | Token::ClosingSquare | Token::ClosingCurly => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}
