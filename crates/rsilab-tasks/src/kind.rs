//! What a kind of task must provide.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::rc::Rc;

use rsilab_input::Error;
use rsilab_record::{Case, Features, Leak, Plan};
use rsilab_sandbox::Launcher;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::leakage::{self, Duplicate, Fingerprint, Listed, Match, Text};
use crate::{Dataset, Declaration, Defaults, Judge, ReferenceMethod, Source};

/// How the cases are run. All is false for a judge that is built in.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// The scores come from code that the scenario supplies, which runs in the sandbox.
    pub has_own_evaluator: bool,
    /// Every case's evaluator loads the program itself, so the program needs no entry point.
    pub evaluators_load_program: bool,
    /// Some evaluator runs the program where the program can read it.
    pub is_unisolated: bool,
    /// Programs and improvers can run commands on a machine of their own.
    pub has_workspace: bool,
}

/// Implemented by the type that holds a kind's cases and their true outcomes. Studies store that type as JSON.
///
/// Invariant: a value is in a normal form, with its cases in the order of their ids and nothing unused. Its id then
/// depends on the records alone, and not on how a file spelled or ordered them.
pub trait TaskKind: Any + Debug + Send + Sync {
    /// What a scenario writes under the kind's key. Its doc comments are the help that users read.
    type Section: DeserializeOwned + JsonSchema
    where
        Self: Sized;

    /// Its key under `source_manifest`, and its name in stored studies.
    fn name() -> &'static str
    where
        Self: Sized;

    /// Reads the cases of both sides of the split.
    fn load(section: Self::Section, declaration: &Declaration<'_>) -> Result<Source, Error>
    where
        Self: Sized;

    fn case(&self, position: usize) -> Option<&Case>;

    fn cases_mut(&mut self) -> Vec<&mut Case>;

    /// Some of the cases, with no trace of the others: this is what keeps final data out of development.
    fn only(&self, keep: &dyn Fn(&Case) -> bool) -> Dataset;

    /// `None` if the judge needs a sandbox and there is none.
    fn judge(&self, launcher: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + '_>>;

    /// Whether the judge is a pure function of the dataset, the case and its random stream. If not, its results are
    /// recorded.
    fn is_pure(&self) -> bool;

    /// For each case, what the exposure ledger knows it by under any name. Ledgers store these.
    fn fingerprints(&self) -> Vec<Fingerprint>;

    /// For each case, further ones that outlast the usual edits, such as added rows or a reworded question.
    fn partial_fingerprints(&self) -> Vec<Vec<Fingerprint>> {
        Vec::new()
    }

    /// The texts that give away the truth of one of these final cases. It is empty if the kind has no secrets.
    fn leaks_in_start(&self, texts: &[Text<'_>], development: &Dataset) -> Vec<Leak>;

    /// The pairs of fingerprints that are of one case. Each shares an element, so that a ledger can index by element.
    fn same_data(a: &Listed<'_>, b: &Listed<'_>) -> Vec<Match>
    where
        Self: Sized,
    {
        let mut matches = leakage::sharing(a, b, |fingerprint| fingerprint.get(..1).unwrap_or_default(), |_, _| true);
        matches.retain(|&(in_a, in_b)| a[in_a] == b[in_b]);
        matches
    }

    /// The pairs of cases, among all of these, that hold the same problem.
    fn duplicates<'a>(sides: &[&'a Self]) -> Vec<Duplicate<'a>>
    where
        Self: Sized,
    {
        leakage::equal_fingerprints(sides, Self::fingerprints, "they pose the same question")
    }

    /// For a scenario of which these are the development cases.
    fn defaults(&self) -> Defaults {
        Defaults::default()
    }

    fn setup(&self) -> Setup {
        Setup::default()
    }

    /// Adds what only this kind knows to a plan that is otherwise complete. `self` holds both sides of the split.
    fn complete_plan(
        &self,
        _plan: &mut Plan,
        _program_paths: &BTreeSet<String>,
        _declaration: &Declaration<'_>,
    ) -> Result<(), Error> {
        Ok(())
    }

    fn reference_method() -> Option<Box<dyn ReferenceMethod>>
    where
        Self: Sized,
    {
        None
    }

    /// The most memory that the judge takes in a worker, which must not count against the program's limit.
    fn memory_bytes(&self) -> u64 {
        0
    }

    /// One case's candidates in the dataset's own order, if a program chooses from a list.
    fn candidates(&self, _position: usize) -> Vec<&Features> {
        Vec::new()
    }

    /// The lowest and the highest outcome, if they are recorded.
    fn outcome_range(&self) -> Option<RangeInclusive<f64>> {
        None
    }

    /// The positions of the cases on which to try the starting program before a study.
    fn cases_to_try(&self) -> Vec<usize> {
        Vec::new()
    }

    /// A right answer to one of those cases. It is tried in the place of a starting program, which may need a model.
    fn known_answer(&self, _position: usize) -> Option<String> {
        None
    }

    /// Names something in which this differs from the dataset that was locked. It never gives a value away.
    fn describe_change(&self, _locked: &Dataset) -> Option<String> {
        None
    }

    fn cases(&self) -> Vec<&Case> {
        (0..).map_while(|position| self.case(position)).collect()
    }
}
