//! Audits a study together with what the ledger has learned of it since it was sealed.
//!
//! Invariant: it writes nothing, and a bundle's verdicts depend on the bundle alone.

use rsilab_record::{EvidenceLevel, NoteBody};
use rsilab_report::{AuditedStudy, paragraph};
use rsilab_runner::{Additions, additions};
use rsilab_store::{Database, Evidence};

use crate::environment::home;
use crate::output::say;

pub fn audit(evidence: &dyn Evidence) -> anyhow::Result<AuditedStudy> {
    let found = home().and_then(|home| Ok(additions(evidence, &home)?));
    let Additions { notes, doubt } =
        found.unwrap_or_else(|error| Additions { notes: Vec::new(), doubt: Some(format!("{error:#}")) });
    let warn = |warning: &str| say(&paragraph("warning: ", warning));
    if !evidence.path().join(Database::FILE).is_file() {
        if notes.iter().any(|note| matches!(note.body, NoteBody::Admission(_))) {
            warn("your ledger holds admissions that this bundle lacks. Export it again, from its study.");
        }
        return Ok(AuditedStudy::of(evidence)?);
    }
    let study = AuditedStudy::with_additions(evidence, notes)?;
    if let Some(doubt) = doubt.filter(|_| study.audit.standing != EvidenceLevel::Development && !study.is_damaged()) {
        warn(&format!("what was admitted after the assessment may be missing here. {doubt}"));
    }
    Ok(study)
}
