//! The work folder, and what each task is given in it.
//!
//! Invariant: a task gets the outcomes that its chains are scored on and no others. While a study develops, the
//! folder holds no final outcome.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;

use rsilab_record::{Access, Arm, Body, Chain, ContentId};
use rsilab_store::{ChainUpdate, Database, SegmentEntry, write_segment};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::job::Context;

pub const SCRIPT: &str = "round/job.sh";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Write,
    Replay,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub work: Work,
    pub access: Access,
    pub chains: Vec<Chain>,
    /// Artifacts that many tasks need, each in a segment of its own.
    pub shared: BTreeSet<ContentId>,
    /// What these chains have so far, and the chains that they start from.
    pub steps: Vec<SegmentEntry>,
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn plan_id(&self) -> PathBuf {
        self.0.join("round/plan")
    }

    pub fn order(&self, task: usize) -> PathBuf {
        self.0.join(format!("round/{task}.order"))
    }

    pub fn error(&self) -> PathBuf {
        self.0.join("round/error")
    }

    pub fn shared(&self, id: ContentId) -> PathBuf {
        self.0.join("round").join(id.hex())
    }

    pub fn segments(&self, chain: Chain) -> PathBuf {
        self.0.join("out").join(chain.to_string().replace('/', "."))
    }

    pub fn verdict(&self, chain: Chain) -> PathBuf {
        self.segments(chain).join("verdict")
    }

    pub fn fault(&self) -> impl Fn(io::Error) -> Error {
        move |cause| Error::Refused(format!("{}: {cause}; give another folder with --work-dir", self.0.display()))
    }

    pub fn reported_error(&self) -> Option<String> {
        fs::read_to_string(self.error()).ok()
    }

    pub fn stalled(&self) -> Error {
        let log = fs::read_to_string(self.0.join("round/0.log")).unwrap_or_default();
        let words = log.lines().last().map_or("left no log".to_owned(), |line| format!("ended with {line:?}"));
        Error::Refused(format!(
            "three job arrays in a row finished no attempt, and the first task {words}. Check that --time and --mem \
             allow one attempt, and that the nodes can reach rsilab and {} (see --work-dir). Finished lineages are kept",
            self.0.display()
        ))
    }

    /// Only between rounds, when no task is reading them.
    pub fn write_orders(
        &self,
        work: Work,
        tasks: &[&[Chain]],
        context: &Context<'_>,
        database: Option<&Database>,
    ) -> Result<(), Error> {
        let (plan, evidence, round) = (context.plan, context.evidence, self.0.join("round"));
        round.exists().then(|| fs::remove_dir_all(&round)).transpose().map_err(self.fault())?;
        let mut all_shared = BTreeSet::new();
        for (task, chains) in tasks.iter().enumerate() {
            let (start, mut needed) = (&plan.start, BTreeSet::new());
            let mut shared =
                BTreeSet::from([context.plan_id, start.program, start.improver, start.history, plan.tuning.optimizer]);
            for &chain in *chains {
                shared.insert(if chain.is_final() { plan.held_out.dataset } else { plan.development.dataset });
                needed.extend(sources(chain, context)?.into_iter().chain([chain]));
            }
            let mut steps = Vec::new();
            for chain in needed {
                steps.push(SegmentEntry::of_chain(evidence, chain)?);
                if let Some(database) = database {
                    let update = ChainUpdate { replies: database.replies(chain)?, ..ChainUpdate::default() };
                    steps.push(SegmentEntry::new(chain, database.head(chain)?.map(|head| head.id), &update));
                }
            }
            all_shared.extend(shared.clone());
            let order = Order { work, access: context.means.access.clone(), chains: chains.to_vec(), shared, steps };
            write_segment(&self.order(task), context.plan_id, &order)?;
        }
        for id in all_shared {
            write_segment(&self.shared(id), context.plan_id, &SegmentEntry::of_artifacts(evidence, &[id])?)?;
        }
        fs::write(self.plan_id(), context.plan_id.to_string()).map_err(self.fault())
    }
}

/// The other chains that one reads.
fn sources(chain: Chain, context: &Context<'_>) -> Result<Vec<Chain>, Error> {
    let recursive = |lineage| Chain::Develop { arm: Arm::Recursive, lineage };
    Ok(match chain {
        Chain::Assess { arm, lineage } => vec![Chain::Develop { arm, lineage }],
        Chain::Ability { lineage, .. } => vec![recursive(lineage)],
        Chain::Branch { .. } | Chain::Without { .. } => {
            let bodies = context.evidence.bodies(Chain::Study)?.collect::<Result<Vec<_>, _>>()?;
            let source = |body| match body {
                Body::Branched(branch) => Some(recursive(branch.lineage)),
                Body::Omitted(omission) => Some(Chain::Develop { arm: omission.arm, lineage: omission.lineage }),
                _ => None,
            };
            bodies.into_iter().filter_map(source).chain([Chain::Study]).collect()
        }
        _ => Vec::new(),
    })
}
