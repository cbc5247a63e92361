//! The work folder, and what each task is given in it.
//!
//! Invariant: a task gets the outcomes that its chains are scored on and no others. While a study develops, the
//! folder holds no final outcome.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;

use rsilab_record::{Access, ArmRole, Chain, ContentId};
use rsilab_store::{ChainUpdate, Database, SegmentEntry, write_segment};
use serde::{Deserialize, Serialize};

use crate::chains::StudyContext;
use crate::error::Error;

pub const SCRIPT: &str = "round/job.sh";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Write,
    Replay,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub work: Work,
    pub access: Access,
    pub chains: Vec<Chain>,
    /// Artifacts that many tasks need, each in a segment of its own.
    pub shared: BTreeSet<ContentId>,
    /// What these chains have so far, and the chains that they start from.
    pub steps: Vec<SegmentEntry>,
}

pub struct WorkFolder(pub PathBuf);

impl WorkFolder {
    pub fn plan_id(&self) -> PathBuf {
        self.0.join("round/plan")
    }

    pub fn assignment(&self, task: usize) -> PathBuf {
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
        let message = log.lines().last().map_or("left no log".to_owned(), |line| format!("ended with {line:?}"));
        Error::Refused(format!(
            "three job arrays in a row finished no attempt, and the first task {message}. Check that --time and --mem \
             allow one attempt, and that the nodes can reach rsilab and {} (see --work-dir). Finished lineages are kept",
            self.0.display()
        ))
    }

    /// Only between rounds, when no task is reading them.
    pub fn write_assignments(
        &self,
        work: Work,
        tasks: &[&[Chain]],
        context: &StudyContext<'_>,
        database: Option<&Database>,
    ) -> Result<(), Error> {
        let (plan, evidence, round) = (context.plan, context.evidence, self.0.join("round"));
        round.exists().then(|| fs::remove_dir_all(&round)).transpose().map_err(self.fault())?;
        let code: BTreeSet<ContentId> = plan.code().map(|spec| spec.code).collect();
        let mut all_shared = BTreeSet::new();
        for (task, chains) in tasks.iter().enumerate() {
            let mut needed = BTreeSet::new();
            let mut shared = BTreeSet::from([context.plan_id]);
            shared.extend(plan.starts().map(|start| start.history));
            shared.extend(&code);
            for &chain in *chains {
                shared.extend(chain.is_final().then_some(plan.held_out.dataset));
                shared.extend((!chain.is_final() || chain.is_whole_lineage()).then_some(plan.development.dataset));
                needed.extend(sources(chain, context)?.into_iter().chain(plan.spending_peers(chain)).chain([chain]));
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
            let assignment =
                Assignment { work, access: context.resources.access.clone(), chains: chains.to_vec(), shared, steps };
            write_segment(&self.assignment(task), context.plan_id, &assignment)?;
        }
        for id in all_shared {
            let ids = if code.contains(&id) { evidence.artifacts_of_code(id)? } else { vec![id] };
            write_segment(&self.shared(id), context.plan_id, &SegmentEntry::of_artifacts(evidence, &ids)?)?;
        }
        fs::write(self.plan_id(), context.plan_id.to_string()).map_err(self.fault())
    }
}

/// The other chains that one reads.
fn sources(chain: Chain, context: &StudyContext<'_>) -> Result<Vec<Chain>, Error> {
    let recursive = |lineage| Some(Chain::Develop { arm: context.plan.arm_in_role(ArmRole::Recursive)?.name, lineage });
    Ok(match chain {
        Chain::Assess { arm, lineage } => vec![Chain::Develop { arm, lineage }],
        Chain::Ability { lineage, .. } => Vec::from_iter(recursive(lineage)),
        Chain::Branch { .. } => {
            let branched = context.branches()?.into_iter().filter_map(|branch| recursive(branch.lineage));
            branched.chain([Chain::Study]).collect()
        }
        Chain::Without { .. } => {
            let omitted =
                context.omissions()?.into_iter().map(|one| Chain::Develop { arm: one.arm, lineage: one.lineage });
            omitted.chain([Chain::Study]).collect()
        }
        _ => Vec::new(),
    })
}
