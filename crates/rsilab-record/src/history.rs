//! A history as a persistent list: appending shares everything before it, so a lineage's cost follows what it adds.

use std::sync::Arc;

use crate::{ContentId, Entry};

#[derive(Clone, Default)]
pub struct History(Option<Arc<Link>>);

struct Link {
    earlier: History,
    entry: Entry,
    entry_id: ContentId,
    id: ContentId,
    length: u64,
    bytes: u64,
}

impl History {
    /// Depends on the entries and their order, not on the edits that led to them.
    pub fn id(&self) -> ContentId {
        self.0.as_ref().map_or_else(|| ContentId::of(b""), |link| link.id)
    }

    pub fn length(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    pub fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.bytes)
    }

    pub fn extended(self, entries: impl IntoIterator<Item = Entry>) -> Self {
        entries.into_iter().fold(self, |earlier, entry| {
            let entry_id = ContentId::of(entry.get().as_bytes());
            Self(Some(Arc::new(Link {
                id: earlier.id().then(entry_id),
                length: earlier.length() + 1,
                bytes: earlier.bytes() + entry.get().len() as u64,
                earlier,
                entry,
                entry_id,
            })))
        })
    }

    pub fn first(&self, count: u64) -> &Self {
        let mut history = self;
        while let Some(link) = history.0.as_ref().filter(|link| link.length > count) {
            history = &link.earlier;
        }
        history
    }

    /// The entries after the first `count`, each with its own id.
    pub fn after(&self, count: u64) -> Vec<(ContentId, &Entry)> {
        let mut entries = Vec::new();
        let mut history = self;
        while let Some(link) = history.0.as_ref().filter(|link| link.length > count) {
            entries.push((link.entry_id, &link.entry));
            history = &link.earlier;
        }
        entries.reverse();
        entries
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.since(&Self::default()).1
    }

    /// How many entries open both histories.
    pub fn shared_with(&self, other: &Self) -> u64 {
        let shortest = self.length().min(other.length());
        let (mut ours, mut theirs) = (self.first(shortest), other.first(shortest));
        while let (Some(a), Some(b)) = (&ours.0, &theirs.0)
            && a.id != b.id
        {
            (ours, theirs) = (&a.earlier, &b.earlier);
        }
        ours.length()
    }

    /// The delta from `earlier`: how many of its entries stay, and which follow them.
    pub fn since(&self, earlier: &Self) -> (u64, Vec<Entry>) {
        let kept = self.shared_with(earlier);
        (kept, self.after(kept).into_iter().map(|(_, entry)| entry.clone()).collect())
    }

    pub fn patched(&self, kept: u64, added: Vec<Entry>) -> Self {
        self.first(kept).clone().extended(added)
    }
}

impl Drop for Link {
    // The derived drop would recurse once for each entry.
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.earlier.0.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::to_raw_value;

    use super::*;

    fn history(numbers: impl IntoIterator<Item = u32>) -> History {
        History::default().extended(numbers.into_iter().map(|number| to_raw_value(&number).unwrap().into()))
    }

    #[test]
    fn a_delta_keeps_the_common_start_and_rebuilds_the_history() {
        let (old, new) = (history([1, 2, 3, 4]), history([1, 2, 9]));
        let (kept, added) = new.since(&old);
        assert_eq!((kept, added.len()), (2, 1));
        assert_eq!(old.patched(kept, added).id(), new.id());
        assert_ne!(history([2, 1]).id(), history([1, 2]).id());
    }

    #[test]
    fn a_long_history_drops_without_overflowing_the_stack() {
        assert_eq!(history(0..100_000).length(), 100_000);
    }
}
