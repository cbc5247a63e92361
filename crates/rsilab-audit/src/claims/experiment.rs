//! The three experiments that can credit a revision, each as rows of paired runs.

use rsilab_record::{ArmName, Chain, Side};

use super::unseen::Unseen;
use crate::contrasts::Contrast;
use crate::gains::Gain;
use crate::record::Record;
use crate::scores::Scope;
use crate::sides::Runs;
use crate::status::Status;

pub const RETUNED: &str = "the old logic with the new constants and text";

pub enum Design {
    /// A row is a lineage, and a column a final family.
    Arms { recursive: ArmName, control: ArmName },
    /// A row is a lineage, and a column a workspace.
    Ability { workspaces: u32 },
    /// A row is a repeat, and a column a development family.
    Branch { number: u32, repeats: u32, generation: String },
}

pub struct Experiment<'a> {
    pub record: &'a Record<'a>,
    pub design: Design,
    /// `None` if it speaks only of the development families.
    pub unseen: Option<Unseen>,
}

impl<'a> Experiment<'a> {
    pub fn rows(&self) -> std::ops::Range<u32> {
        0..if let Design::Branch { repeats, .. } = self.design { repeats } else { self.record.plan.lineages }
    }

    pub fn chains(&self, row: u32, side: Side) -> Vec<Chain> {
        match self.design {
            Design::Arms { .. } if side == Side::Retuned => vec![Chain::Retuned { lineage: row }],
            Design::Arms { recursive, control } => {
                vec![Chain::Develop { arm: if side == Side::New { recursive } else { control }, lineage: row }]
            }
            Design::Ability { workspaces } => {
                (0..workspaces).map(|workspace| Chain::Ability { lineage: row, workspace, side }).collect()
            }
            Design::Branch { number, .. } => vec![Chain::Branch { branch: number, repeat: row, side }],
        }
    }

    fn name(&self, side: Side) -> String {
        match (&self.design, side) {
            (_, Side::Retuned) => RETUNED.to_owned(),
            (Design::Arms { recursive, .. }, Side::New) => recursive.to_string(),
            (Design::Arms { control, .. }, _) => control.to_string(),
            (Design::Ability { .. }, Side::New) => "last improver".to_owned(),
            (Design::Ability { .. }, _) => "first improver".to_owned(),
            (Design::Branch { generation, .. }, Side::New | Side::EarlierNew) => generation.clone(),
            (Design::Branch { .. }, Side::Old) => "its parent".to_owned(),
            (Design::Branch { .. }, Side::EarlierOld) => "its parent, from before the revising attempt".to_owned(),
        }
    }

    pub fn runs(&self, side: Side) -> Runs<'a> {
        self.runs_in(self.rows(), side)
    }

    pub fn runs_in(&self, rows: impl Iterator<Item = u32>, side: Side) -> Runs<'a> {
        let article = if matches!(self.design, Design::Ability { .. }) && side != Side::Retuned { "the " } else { "" };
        Runs::new(self.record, &format!("{article}{}", self.name(side)), rows.map(|row| self.chains(row, side)))
    }

    pub fn has_gain(&self) -> bool {
        self.contrast(Side::New, Side::Old).is_some_and(|contrast| contrast.status == Status::Supported)
    }

    /// On the unseen columns. `None` until every run has ended.
    pub fn contrast(&self, a: Side, b: Side) -> Option<Contrast> {
        self.contrast_by_row(a, b, |_| b)
    }

    /// The same, where another side may stand in for `b` in some rows.
    pub fn contrast_by_row(&self, a: Side, b: Side, stand_in: impl Fn(u32) -> Side) -> Option<Contrast> {
        let plan = self.record.plan;
        let scores = |chain| match chain {
            Chain::Develop { arm, lineage } => self.record.scores(Chain::Assess { arm, lineage }),
            _ => self.record.scores(chain),
        };
        let (mut table, mut evidence) = (Vec::new(), Vec::new());
        for row in self.rows() {
            let mut columns = Vec::new();
            for (ours, theirs) in self.chains(row, a).into_iter().zip(self.chains(row, stand_in(row))) {
                let (ours, theirs) = (scores(ours)?, scores(theirs)?);
                let gains = ours.gains_over(theirs, plan);
                columns.extend(if let Design::Ability { .. } = self.design { vec![Gain::mean(&gains)] } else { gains });
                evidence.extend([ours.event, theirs.event]);
            }
            table.push(columns);
        }
        let scope = if self.unseen.is_some() { Scope::Final } else { Scope::Development };
        let contrast = Contrast::of_gains(plan, [&self.name(a), &self.name(b)], scope, table, evidence)?;
        Some(match &self.unseen {
            Some(unseen) => unseen.restrict(contrast, plan),
            None => contrast,
        })
    }
}
