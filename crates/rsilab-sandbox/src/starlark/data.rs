//! Read-only inputs, converted once and shared by every run in the process.

use std::collections::HashMap;

use rsilab_record::{ContentId, Features, History};
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::{FrozenHeap, FrozenValue};

use crate::Setting;

/// A frozen heap frees nothing, so it is replaced once this much more than twice the live history has piled up.
const GARBAGE_BYTES: usize = 8 << 20;

/// The values are valid until the next call of [`Data::history`]; no run outlives that.
pub struct Data {
    heap: FrozenHeap,
    pub task: FrozenValue,
    candidates: Vec<FrozenValue>,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    heap: FrozenHeap,
    /// The heap's size when it held one history and no garbage.
    fresh_bytes: usize,
    entries: HashMap<ContentId, FrozenValue>,
    history: History,
    values: Vec<FrozenValue>,
    list: Option<FrozenValue>,
}

impl Data {
    pub fn new(setting: &Setting) -> Self {
        let heap = FrozenHeap::new();
        Self { task: heap.alloc(setting.visible_task()), heap, candidates: Vec::new(), memory: Memory::default() }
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
        if let Some(list) = self.memory.list.filter(|_| self.memory.history.id() == history.id()) {
            return list;
        }
        if self.memory.heap.allocated_bytes() > 2 * self.memory.fresh_bytes + GARBAGE_BYTES {
            self.memory = Memory::default();
        }
        let memory = &mut self.memory;
        let kept = history.shared_with(&memory.history);
        memory.values.truncate(kept as usize);
        for (id, entry) in history.after(kept) {
            memory.values.push(*memory.entries.entry(id).or_insert_with(|| {
                // An entry is valid JSON by its type; one that nests past the parser's limit reads as None.
                memory.heap.alloc(serde_json::from_str::<serde_json::Value>(entry.get()).unwrap_or_default())
            }));
        }
        let list = memory.heap.alloc(AllocList(memory.values.iter().copied()));
        if memory.list.replace(list).is_none() {
            memory.fresh_bytes = memory.heap.allocated_bytes();
        }
        memory.history = history.clone();
        list
    }
}
