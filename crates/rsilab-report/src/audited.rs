//! One pass over a study that checks its seal and audits it.

use std::collections::BTreeMap;

use rsilab_audit::{Audit, Record, SealCheck};
use rsilab_record::{
    Admission, ArmName, ArmRole, Chain, Exposure, FindingCode, Note, NoteBody, Plan, Provenance, Root, Signed,
};
use rsilab_store::{Error, Evidence, check_seal};

pub struct AuditedStudy {
    pub plan: Plan,
    pub audit: Audit,
    pub root: Option<Signed<Root>>,
    pub chains: Vec<Chain>,
    pub events: u64,
    pub artifacts: u64,
    /// From the side log. `None` if that is damaged, which the audit then reports.
    pub provenance: Option<Provenance>,
    /// Every entry of the ledger that it carries or was given.
    pub exposures: Vec<Exposure>,
    /// The notes that were audited with it, and that its side log lacks.
    pub additions: Vec<Note>,
    pub cpu_seconds: BTreeMap<ArmName, f64>,
    /// Every reply that a server gave, whether or not a chain came to hold it, and what they cost.
    pub paid_calls: u64,
    pub paid_money: f64,
}

/// The chains that a study's gains call for, while it is assessed or branched.
pub fn follow_ups(evidence: &dyn Evidence) -> Result<Vec<Chain>, Error> {
    let (_, plan) = evidence.plan()?;
    if !plan.has_role(ArmRole::Recursive) {
        return Ok(Vec::new());
    }
    Ok(AuditedStudy::of(evidence)?.audit.follow_ups)
}

impl AuditedStudy {
    pub fn of(evidence: &dyn Evidence) -> Result<Self, Error> {
        Self::with_additions(evidence, Vec::new())
    }

    /// `additions` are what the ledger has learned of the study since it was sealed.
    pub fn with_additions(evidence: &dyn Evidence, additions: Vec<Note>) -> Result<Self, Error> {
        let (plan_id, plan) = evidence.plan()?;
        let mut record = Record::new(&plan, plan_id, evidence.withholds_scores()?);
        let mut chains = Vec::new();
        let seal = check_seal(evidence, &plan, &mut |id, event| {
            if chains.last() != Some(&event.chain) {
                chains.push(event.chain);
            }
            record.observe(id, event);
        })?;
        let mut provenance = None;
        let mut exposures = Vec::new();
        let (mut paid_calls, mut paid_money) = (0, 0.0);
        // An unreadable line cannot match the signed side log, so the seal has a finding for it.
        for note in evidence.notes().into_iter().flatten().flatten().chain(additions.iter().cloned()) {
            match &note.body {
                NoteBody::Provenance(found) => provenance = Some(found.clone()),
                NoteBody::Exposure(entry)
                | NoteBody::EarlierPlan(entry)
                | NoteBody::Admission(Admission { entry, .. }) => exposures.push(entry.clone()),
                NoteBody::Requests { answered: true, money, .. } => {
                    paid_calls += 1;
                    paid_money += money;
                }
                _ => {}
            }
            record.note(note);
        }
        let cpu_seconds = record.cpu_seconds();
        let audit = Audit::of(
            record,
            SealCheck {
                sealed: seal.root.is_some(),
                withheld: seal.root.iter().flat_map(|root| root.body.withheld.clone()).collect(),
                findings: seal.findings,
            },
        );
        Ok(Self {
            plan,
            audit,
            root: seal.root,
            chains,
            events: seal.events,
            artifacts: seal.artifacts,
            provenance,
            exposures,
            additions,
            cpu_seconds,
            paid_calls,
            paid_money,
        })
    }

    pub fn is_damaged(&self) -> bool {
        self.has(FindingCode::RecordMismatch)
    }

    /// Whether the scenario calls its data restricted. If the side log is too damaged to say, it counts as restricted.
    pub fn is_restricted(&self) -> bool {
        self.provenance.as_ref().is_none_or(|provenance| provenance.restricted)
    }

    /// How many outcomes of the table were censored, if any.
    pub fn censored_cells(&self) -> Option<u64> {
        self.provenance.as_ref()?.censored_cells
    }

    /// Whether some gain is measured on one case, and so is the difference of two recorded outcomes.
    pub fn has_gain_on_one_case(&self) -> bool {
        let workspaces = self.plan.ability.iter().flat_map(|ability| &ability.workspaces);
        let audited = workspaces.map(|workspace| workspace.audit.len()).sum();
        [self.plan.development.cases.len(), self.plan.held_out.cases.len(), audited].contains(&1)
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.audit.findings.iter().any(|finding| finding.code == code)
    }
}
