//! The search for leaks in a whole plan: across its split, and in everything that its arms start from.

use std::collections::BTreeSet;

use rsilab_record::{ContentId, Leak, Manifest, Plan};
use rsilab_tasks::Dataset;
use rsilab_tasks::leakage::{leaks, leaks_in_start};

/// `read` gives the bytes of an artifact that the plan names.
pub fn leaks_in_plan<E: From<serde_json::Error>>(
    plan: &Plan,
    development: &Dataset,
    held_out: &Dataset,
    read: &dyn Fn(ContentId) -> Result<Vec<u8>, E>,
) -> Result<Vec<Leak>, E> {
    let related = leaks(development, held_out, &plan.derivations);
    Ok([related, leaks_in_starts(plan, development, held_out, read)?].concat())
}

/// A leak's `development` is the path of the file, or `history`.
pub(super) fn leaks_in_starts<E: From<serde_json::Error>>(
    plan: &Plan,
    development: &Dataset,
    held_out: &Dataset,
    read: &dyn Fn(ContentId) -> Result<Vec<u8>, E>,
) -> Result<Vec<Leak>, E> {
    let mut code = BTreeSet::from([plan.start.program.code, plan.start.improver.code]);
    for arm in plan.arms.iter().filter(|arm| !arm.role.has_standard_code()) {
        code.extend([arm.start.program.code, arm.start.improver.code]);
        code.extend(arm.tuning.as_ref().map(|tuning| tuning.optimizer.code));
    }
    let mut texts = Vec::new();
    for id in code {
        let code = serde_json::from_slice::<Manifest>(&read(id)?)?.into_code(id, None, read)?;
        // A file that is not quite text can still hold a table.
        texts.extend(
            code.files.iter().map(|(path, file)| (path.clone(), String::from_utf8_lossy(file.bytes()).into_owned())),
        );
    }
    for id in plan.starts().map(|start| start.history).collect::<BTreeSet<_>>() {
        texts.push(("history".to_owned(), String::from_utf8_lossy(&read(id)?).into_owned()));
    }
    let texts: Vec<(&str, &str)> = texts.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    let mut found = leaks_in_start(&texts, development, held_out);
    found.dedup();
    Ok(found)
}
