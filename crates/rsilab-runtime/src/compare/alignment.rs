//! Pairs the statements of two improvers whose logic is the same, and says how the rest differ.

use rsilab_record::Change;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::names::Unit;
use super::outline::{Constant, Naming, Statement, outline};

pub struct Alignment<'a> {
    pub old: Vec<Statement<'a>>,
    pub new: Vec<Statement<'a>>,
    /// For each new statement, the position of the old one with the same logic.
    pub partners: Vec<Option<usize>>,
}

impl<'a> Alignment<'a> {
    pub fn of(old: &'a Unit, new: &'a Unit) -> Self {
        // Numbered names see through renaming, but one new variable shifts all the later numbers; written names do not.
        let [numbered, written] = [Naming::Numbered, Naming::Written].map(|naming| Self::with_naming(old, new, naming));
        if numbered.pairs().count() > written.pairs().count() { numbered } else { written }
    }

    fn with_naming(old: &'a Unit, new: &'a Unit, naming: Naming) -> Self {
        let [old, new] = [old, new].map(|unit| outline(unit, naming));
        let [old_logic, new_logic] =
            [&old, &new].map(|statements| statements.iter().map(|statement| &statement.logic).collect::<Vec<_>>());
        let mut partners = vec![None; new.len()];
        for edit in capture_diff_slices(Algorithm::Patience, &old_logic, &new_logic) {
            if matches!(edit, DiffOp::Equal { .. }) {
                edit.old_range().zip(edit.new_range()).for_each(|(before, after)| partners[after] = Some(before));
            }
        }
        Self { old, new, partners }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Statement<'a>, &Statement<'a>)> {
        self.partners.iter().zip(&self.new).filter_map(|(partner, after)| Some((&self.old[(*partner)?], after)))
    }

    /// Whether each old statement, and each new one, has no partner.
    pub fn unpaired(&self) -> [Vec<bool>; 2] {
        let mut old = vec![true; self.old.len()];
        self.partners.iter().flatten().for_each(|partner| old[*partner] = false);
        [old, self.partners.iter().map(Option::is_none).collect()]
    }

    /// The constants that have another value, in statements of the same shape, each with its old file.
    pub fn retuned(&self) -> impl Iterator<Item = (&'a str, &Constant, &Constant)> {
        self.pairs().filter(|(before, after)| before.shape == after.shape).flat_map(|(before, after)| {
            let constants = before.constants.iter().zip(&after.constants);
            constants.filter(|(old, new)| old.value != new.value).map(|(old, new)| (before.path, old, new))
        })
    }

    /// The pairs to which text was added, or from which it was taken.
    pub fn reworded(&self) -> impl Iterator<Item = (&Statement<'a>, &Statement<'a>)> {
        self.pairs().filter(|(before, after)| before.shape != after.shape)
    }

    /// The furthest that any statement goes.
    pub fn change(&self) -> Change {
        let text_or_constants = |is_text| if is_text { Change::Text } else { Change::Constants };
        let statements = self.old.iter().chain(&self.new).zip(self.unpaired().concat());
        let unpaired = statements.filter(|(_, is_unpaired)| *is_unpaired).map(|(statement, _)| {
            if statement.is_data() { text_or_constants(statement.has_text()) } else { Change::Logic }
        });
        let retuned = self.retuned().map(|(_, old, new)| text_or_constants(old.is_text() || new.is_text()));
        unpaired.chain(retuned).chain(self.reworded().map(|_| Change::Text)).max().unwrap_or(Change::Cosmetic)
    }
}
