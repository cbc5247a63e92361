//! A task as a search sees it: some free bits, and an energy for each setting of them.

use rsilab_labs::Walker;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::partition::{Partition, TOGGLES};
use crate::sequence::{bits_of, signs_of};
use crate::task::Task;
use crate::wire::{checked_string, id_of, literal};
use crate::{Error, Id, Result};

literal!(SearchTaskProtocol = "rsilab-labs-search-task/1");
checked_string!(Template, r"^(?=(.*\?){8})[01?]{8,1024}$", |text| {
    text.len() <= 1024 && text.matches('?').count() >= 8 && text.bytes().all(|byte| b"01?".contains(&byte))
});

/// Find the lowest energy among the sequences that fit a template, in which `?` is a free bit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchTask {
    protocol: SearchTaskProtocol,
    pub template: Template,
}

impl SearchTask {
    pub fn new(template: String) -> Result<Self> {
        let rule = "a template has at most 1024 characters, each 0, 1 or ?, and at least 8 of them are ?";
        let template = template.try_into().map_err(|_| Error::Invalid(rule.into()))?;
        Ok(Self { protocol: SearchTaskProtocol::Only, template })
    }
}

#[allow(clippy::large_enum_variant, reason = "one is made for each task, and its walker is the inner loop")]
pub enum Landscape {
    Partition(Box<Partition>),
    Open { id: Id, free: Vec<usize>, walker: Walker },
}

impl Landscape {
    pub fn new(task: Task) -> Result<Self> {
        Ok(match task {
            Task::Partition(task) => Self::Partition(Partition::new(*task)?.into()),
            Task::Open(task) => Self::Open {
                id: id_of(&task)?,
                free: task.template.match_indices('?').map(|(place, _)| place).collect(),
                walker: Walker::new(&signs_of(&task.template)),
            },
        })
    }

    pub fn task_id(&self) -> Id {
        match self {
            Self::Partition(partition) => partition.id,
            Self::Open { id, .. } => *id,
        }
    }

    pub fn free_bits(&self) -> usize {
        match self {
            Self::Partition(_) => TOGGLES,
            Self::Open { free, .. } => free.len(),
        }
    }

    pub(super) fn energy(&mut self, bits: &[bool]) -> u64 {
        match self {
            Self::Partition(partition) => partition.energies[usize::from(mask_of(bits))],
            Self::Open { free, walker, .. } => {
                // The last flip is only probed, so trying the neighbours of one candidate moves the walker nowhere.
                let mut pending = None;
                for (&place, &bit) in free.iter().zip(bits) {
                    if (walker.signs()[place] > 0) != bit
                        && let Some(earlier) = pending.replace(place)
                    {
                        walker.flip(earlier);
                    }
                }
                pending.map_or(walker.energy(), |place| walker.probe(place))
            }
        }
    }

    pub fn sequence(&self, bits: &[bool]) -> Result<String> {
        match self {
            Self::Partition(partition) => partition.task.candidate(mask_of(bits)),
            Self::Open { free, walker, .. } => {
                let mut signs = walker.signs().to_vec();
                for (&place, &bit) in free.iter().zip(bits) {
                    signs[place] = if bit { 1 } else { -1 };
                }
                Ok(bits_of(&signs))
            }
        }
    }
}

fn mask_of(bits: &[bool]) -> u16 {
    bits.iter().rev().fold(0, |mask, &bit| mask << 1 | u16::from(bit))
}
