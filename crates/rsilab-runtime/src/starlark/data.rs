//! Read-only inputs, converted once and shared by every run in the process.

use std::collections::HashMap;

use rsilab_ctx::RunSettings;
use rsilab_record::{ContentId, Features, History};
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::{FrozenHeap, FrozenValue};

use super::held::HeldEntry;

/// Frozen heaps free nothing, so they are replaced once this much more than twice the live history has piled up.
const GARBAGE_BYTES: usize = 3 << 20;

/// The values are valid until the next call of [`Data::history`]; no run outlives that.
pub struct Data {
    heap: FrozenHeap,
    pub task: FrozenValue,
    candidates: Vec<FrozenValue>,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    /// One for each history. A heap doubles its next chunk for each that it has, also for scraps that frozen modules
    /// left, so one that stayed open while programs load would come to ask for gigabytes.
    heaps: Vec<FrozenHeap>,
    bytes: usize,
    /// Their size when they held one history and no garbage.
    fresh_bytes: usize,
    entries: HashMap<ContentId, HeldEntry>,
    history: History,
    held: Vec<HeldEntry>,
    /// On a heap of its own, since it is as long as the history and is garbage after every change.
    list: Option<(FrozenHeap, FrozenValue)>,
}

impl Data {
    pub fn new(settings: &RunSettings) -> Self {
        let heap = FrozenHeap::new();
        Self { task: heap.alloc(settings.visible_task()), heap, candidates: Vec::new(), memory: Memory::default() }
    }

    pub fn candidates(&mut self, catalogue: &[Features]) -> &[FrozenValue] {
        if self.candidates.is_empty() {
            let convert = |features: &Features| {
                self.heap.alloc(AllocDict(features.iter().map(|(column, value)| (column.as_str(), value))))
            };
            self.candidates = catalogue.iter().map(convert).collect();
        }
        &self.candidates
    }

    pub fn history(&mut self, history: &History) -> FrozenValue {
        self.memory.list(history)
    }

    /// The entries of that history.
    pub fn held(&self) -> &[HeldEntry] {
        &self.memory.held
    }
}

impl Memory {
    fn list(&mut self, history: &History) -> FrozenValue {
        if let Some((_, list)) = self.list.as_ref().filter(|_| self.history.id() == history.id()) {
            return *list;
        }
        if self.bytes > 2 * self.fresh_bytes + GARBAGE_BYTES {
            *self = Self::default();
        }
        let (heap, kept) = (FrozenHeap::new(), history.shared_with(&self.history));
        self.held.truncate(kept as usize);
        for (id, entry) in history.after(kept) {
            self.held.push(*self.entries.entry(id).or_insert_with(|| {
                self.bytes += size_of::<(ContentId, HeldEntry)>();
                // An entry is valid JSON by its type; one that nests past the parser's limit reads as None.
                let value = serde_json::from_str::<serde_json::Value>(entry.get()).unwrap_or_default();
                HeldEntry::new(heap.alloc(value), entry)
            }));
        }
        self.bytes += size_of::<FrozenHeap>() + heap.allocated_bytes();
        self.heaps.push(heap);
        let heap = FrozenHeap::new();
        let list = heap.alloc(AllocList(self.held.iter().map(|entry| entry.value)));
        if self.list.replace((heap, list)).is_none() {
            self.fresh_bytes = self.bytes;
        }
        self.history = history.clone();
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_histories_between_frozen_modules_never_ask_for_a_huge_chunk() {
        let (mut memory, mut modules) = (Memory::default(), Vec::new());
        for round in 0..400 {
            let module = FrozenHeap::new();
            module.alloc("x".repeat(200));
            modules.push(module.into_ref());
            // Now and then one that no left-over chunk can hold.
            let text = format!("{round:0>width$}", width = if round % 40 == 39 { 5000 } else { 100 });
            memory.list(&History::default().extended([serde_json::value::to_raw_value(&text).unwrap().into()]));
            assert!(memory.bytes < GARBAGE_BYTES, "{} bytes in round {round}", memory.bytes);
        }
    }
}
