//! Checks that evidence is what its root says: ids, links, artifacts and the signature. One pass, in flat memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rsilab_record::{Chain, ContentId, Event, EventId, Finding, FindingCode, Hasher, Head, Plan, Root, Signed};

use crate::{Error, Evidence};

/// One change can break every later link, and the first few say where it is.
const MAX_FINDINGS: usize = 10;
/// Enough for the files of the largest program and improver.
const REMEMBERED_ARTIFACTS: usize = 32_768;

pub struct Seal {
    /// `None` if the study is unsealed.
    pub root: Option<Signed<Root>>,
    pub findings: Vec<Finding>,
    pub events: u64,
    pub artifacts: u64,
}

/// Hands every readable event to `visit`, in order. Damage becomes findings; `Err` means that nothing could be checked.
pub fn check_seal(evidence: &dyn Evidence, plan: &Plan, visit: &mut dyn FnMut(EventId, Event)) -> Result<Seal, Error> {
    let seal = Seal { root: evidence.root()?, findings: Vec::new(), events: 0, artifacts: 0 };
    // Now, since that takes much memory, which the visitor can then use again.
    let is_signed = seal.root.as_ref().is_some_and(Signed::is_valid);
    let mut check = Check { evidence, seal, found: HashSet::new(), withheld_by_right: HashSet::new() };
    let heads = check.events(plan, visit);
    let heads = check.tolerate(heads)?.unwrap_or_default();
    let outcome = check.artifacts(plan);
    check.tolerate(outcome)?;
    let side_log = check.tolerate(side_log_id(evidence))?;
    // A command that began to write meanwhile has removed the root, and what was read is simply unsealed.
    if evidence.root()? != check.seal.root {
        check.seal.root = None;
    }
    let root = check.seal.root.take();
    if let Some(root) = &root {
        check.root(&root.body, is_signed, &heads, side_log);
    }
    Ok(Seal { root, ..check.seal })
}

struct Check<'a> {
    evidence: &'a dyn Evidence,
    seal: Seal,
    /// Artifacts lately seen to exist.
    found: HashSet<ContentId>,
    /// Withheld artifacts that were named as something that can hold outcomes.
    withheld_by_right: HashSet<ContentId>,
}

impl Check<'_> {
    fn fault(&mut self, message: String, evidence: Option<EventId>) {
        if self.seal.findings.len() < MAX_FINDINGS {
            let evidence = evidence.iter().map(ToString::to_string).collect();
            self.seal.findings.push(Finding { code: FindingCode::RecordMismatch, message, evidence });
        }
    }

    fn tolerate<T>(&mut self, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match result {
            Err(damage @ (Error::Damaged { .. } | Error::Missing(_))) => {
                self.fault(damage.to_string(), None);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn events(&mut self, plan: &Plan, visit: &mut dyn FnMut(EventId, Event)) -> Result<BTreeMap<Chain, Head>, Error> {
        let mut heads: BTreeMap<Chain, Head> = BTreeMap::new();
        let mut last_chain = Chain::Study;
        for logged in self.evidence.events()? {
            let Some((event, logged)) = self.tolerate(logged.and_then(|logged| Ok((logged.event()?, logged))))? else {
                continue;
            };
            let (id, place) = (logged.id, || format!("event {} of {}", event.seq, event.chain));
            if ContentId::of(&logged.json) != id.0 {
                self.fault(format!("{} was changed: its bytes do not match its id", place()), Some(id));
            }
            let head = heads.get(&event.chain);
            if (event.prev, event.seq) != (head.map(|head| head.id), head.map_or(0, |head| head.length)) {
                self.fault(format!("{} does not follow the event before it", place()), Some(id));
            } else if last_chain != event.chain && plan.chain_order(last_chain) > plan.chain_order(event.chain) {
                self.fault(format!("{} is out of order", place()), Some(id));
            }
            last_chain = event.chain;
            for code in event.body.code() {
                self.require_code(code, Some(id))?;
            }
            for artifact in event.body.artifacts() {
                self.require(artifact, event.body.restricted_artifact() == Some(artifact), Some(id))?;
            }
            heads.insert(event.chain, Head { id, length: event.seq.saturating_add(1) });
            self.seal.events += 1;
            visit(id, event);
        }
        Ok(heads)
    }

    /// The manifest, and each file that it names.
    fn require_code(&mut self, code: ContentId, by: Option<EventId>) -> Result<(), Error> {
        if self.found.contains(&code) {
            return Ok(());
        }
        self.require(code, false, by)?;
        let files = match self.evidence.artifacts_of_code(code) {
            // If it should be there, that has just been reported.
            Err(Error::Missing(_) | Error::Withheld(_)) => return Ok(()),
            other => self.tolerate(other)?.unwrap_or_default(),
        };
        files.into_iter().try_for_each(|file| self.require(file, false, by))
    }

    fn require(&mut self, artifact: ContentId, may_hold_outcomes: bool, by: Option<EventId>) -> Result<(), Error> {
        let root = self.seal.root.as_ref().map(|root| &root.body);
        let is_left_out = root.is_some_and(|root| root.withholds_scores() && artifact != root.plan);
        if may_hold_outcomes && root.is_some_and(|root| root.withheld.contains(&artifact)) {
            self.withheld_by_right.insert(artifact);
        } else if !is_left_out && !self.found.contains(&artifact) {
            if !self.evidence.has_artifact(artifact)? {
                self.fault(format!("artifact {artifact} is missing"), by);
            }
            if self.found.len() >= REMEMBERED_ARTIFACTS {
                self.found.clear();
            }
            self.found.insert(artifact);
        }
        Ok(())
    }

    fn artifacts(&mut self, plan: &Plan) -> Result<(), Error> {
        // Format 1 stored a control's code only once its lineage had started.
        let named: Vec<_> =
            if plan.version == 1 { vec![&plan.start.program, &plan.start.improver] } else { plan.code().collect() };
        for spec in named {
            self.require_code(spec.code, None)?;
        }
        let histories = plan.starts().map(|start| start.history);
        for outcomes in [plan.development.dataset, plan.held_out.dataset].into_iter().chain(histories) {
            self.require(outcomes, true, None)?;
        }
        for id in self.evidence.artifact_ids()? {
            let stored = id.and_then(|id| Ok((id, self.evidence.artifact(id)?)));
            if let Some((id, bytes)) = self.tolerate(stored)?
                && ContentId::of(&bytes) != id
            {
                self.fault(format!("artifact {id} was changed: its bytes do not match its id"), None);
            }
            self.seal.artifacts += 1;
        }
        Ok(())
    }

    fn root(&mut self, root: &Root, is_signed: bool, heads: &BTreeMap<Chain, Head>, side_log: Option<ContentId>) {
        if !is_signed {
            self.fault("the root's signature does not match its contents".to_owned(), None);
        }
        let chains = root.chains.keys().chain(heads.keys());
        for chain in BTreeSet::from_iter(chains.filter(|chain| root.chains.get(chain) != heads.get(chain))) {
            let [signed, found] = [&root.chains, heads].map(|heads| heads.get(chain).map_or(0, |head| head.length));
            let message =
                format!("{chain} does not end as the root says: {signed} events were signed, {found} are here");
            self.fault(message, heads.get(chain).map(|head| head.id));
        }
        if side_log.is_some_and(|id| id != root.side_log) {
            self.fault("the side log is not the one that was signed".to_owned(), None);
        }
        if self.seal.artifacts != root.artifacts {
            self.fault(format!("{} artifacts were signed, {} are here", root.artifacts, self.seal.artifacts), None);
        }
        if self.withheld_by_right.len() != root.withheld.len() {
            self.fault("the root withholds an artifact that is neither outcomes nor history".to_owned(), None);
        }
    }
}

pub fn side_log_id(evidence: &dyn Evidence) -> Result<ContentId, Error> {
    let mut hasher = Hasher::default();
    for line in evidence.note_lines()? {
        hasher.update(&line?);
        hasher.update(b"\n");
    }
    Ok(hasher.finish())
}
