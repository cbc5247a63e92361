//! A history as a persistent list: appending shares everything before it, so a lineage's cost follows what it adds.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ContentId, Entry};

/// Fewer bytes are cheaper to repeat than to point at.
const MIN_REUSED_BYTES: usize = 64;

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

/// A history as a change to an earlier one: the first `kept` entries stay, and `added` and `reused` ones follow.
#[derive(Default, Serialize, Deserialize)]
pub struct HistoryPatch {
    pub kept: u64,
    pub added: Vec<Entry>,
    pub reused: Vec<Reused>,
}

/// `count` entries of the earlier history, from position `from`, that come after `after_added` of the added ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reused {
    pub after_added: u64,
    pub from: u64,
    pub count: u64,
}

pub enum TailEntry {
    Added(Entry),
    /// An entry of the earlier history, counted from the first that was not kept.
    Replaced(usize),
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
        entries
            .into_iter()
            .fold(self, |history, entry| history.with_entry(ContentId::of(entry.get().as_bytes()), entry))
    }

    /// With entries that [`History::after`] gave, which need no hashing.
    pub fn extended_from(self, entries: &[(ContentId, &Entry)]) -> Self {
        entries.iter().fold(self, |history, (id, entry)| history.with_entry(*id, Entry::clone(entry)))
    }

    fn with_entry(self, entry_id: ContentId, entry: Entry) -> Self {
        Self(Some(Arc::new(Link {
            id: self.id().then(entry_id),
            length: self.length() + 1,
            bytes: self.bytes() + entry.get().len() as u64,
            earlier: self,
            entry,
            entry_id,
        })))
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
        self.after(0).into_iter().map(|(_, entry)| entry.clone()).collect()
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

    /// What turns `earlier` into this history.
    pub fn patch_from(&self, earlier: &Self) -> HistoryPatch {
        let kept = self.shared_with(earlier);
        let replaced = earlier.after(kept);
        let mut positions = HashMap::new();
        for (position, (id, _)) in replaced.iter().enumerate() {
            positions.entry(*id).or_insert(position);
        }
        let tail = self.after(kept);
        let mut patch = HistoryPatch { kept, ..HistoryPatch::default() };
        let mut next = 0;
        let mut reusable = replaced.len();
        while let Some((id, entry)) = tail.get(next) {
            let start = positions.get(id).copied().unwrap_or(replaced.len());
            let common = tail[next..].iter().zip(&replaced[start..]).take_while(|(ours, theirs)| ours.0 == theirs.0);
            let sizes: Vec<usize> = common.take(reusable).map(|((_, entry), _)| entry.get().len()).collect();
            if sizes.iter().sum::<usize>() >= MIN_REUSED_BYTES {
                let after_added = patch.added.len() as u64;
                patch.reused.push(Reused { after_added, from: kept + start as u64, count: sizes.len() as u64 });
                next += sizes.len();
                reusable -= sizes.len();
            } else {
                patch.added.push((*entry).clone());
                next += 1;
            }
        }
        patch
    }

    pub fn patched(&self, patch: HistoryPatch) -> Self {
        let kept = patch.kept;
        let replaced = if patch.reused.is_empty() { Vec::new() } else { self.after(kept) };
        let mut history = self.first(kept).clone();
        for piece in patch.into_tail(replaced.len() as u64) {
            history = match piece {
                TailEntry::Added(entry) => history.extended([entry]),
                TailEntry::Replaced(position) => {
                    let (entry_id, entry) = replaced[position];
                    history.with_entry(entry_id, entry.clone())
                }
            };
        }
        history
    }
}

impl HistoryPatch {
    /// The entries that follow the kept ones, given how many the earlier history had after those. It reuses no more
    /// than that many, and nothing past the end, so that a stranger's patch cannot multiply a history.
    pub fn into_tail(self, replaced: u64) -> impl Iterator<Item = TailEntry> {
        let mut added = self.added.into_iter().map(TailEntry::Added);
        let mut taken = 0;
        let mut reusable = replaced;
        let mut pieces = Vec::new();
        for run in self.reused {
            let before: Vec<_> = added.by_ref().take(run.after_added.saturating_sub(taken) as usize).collect();
            taken = run.after_added;
            let start = run.from.saturating_sub(self.kept);
            let count = run.count.min(reusable).min(replaced.saturating_sub(start));
            reusable -= count;
            pieces.push((before, start..start + count));
        }
        let entries = pieces.into_iter().flat_map(|(before, positions)| {
            before.into_iter().chain(positions.map(|position| TailEntry::Replaced(position as usize)))
        });
        entries.chain(added)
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
        let patch = new.patch_from(&old);
        assert_eq!((patch.kept, patch.added.len()), (2, 1));
        assert_eq!(old.patched(patch).id(), new.id());
        assert_ne!(history([2, 1]).id(), history([1, 2]).id());
    }

    #[test]
    fn editing_the_first_entry_repeats_none_of_the_others() {
        let old = history(0..1000);
        let new = history([7777].into_iter().chain(1..1001));
        let patch = new.patch_from(&old);
        assert_eq!(patch.added.len(), 2);
        assert_eq!(patch.reused, [Reused { after_added: 1, from: 1, count: 999 }]);
        assert_eq!(old.patched(patch).id(), new.id());
    }

    #[test]
    fn a_patch_rebuilds_any_rearrangement() {
        let mut random = crate::Seed::new(1).stream();
        for _ in 0..200 {
            let mut stretches = || {
                let starts: Vec<u32> = (0..random.below(6)).map(|_| 1_000_000 + random.below(30) as u32).collect();
                history(starts.into_iter().flat_map(|start| start..start + start % 20))
            };
            let (old, new) = (stretches(), stretches());
            assert_eq!(old.patched(new.patch_from(&old)).id(), new.id());
        }
    }

    #[test]
    fn a_long_history_drops_without_overflowing_the_stack() {
        assert_eq!(history(0..100_000).length(), 100_000);
    }
}
