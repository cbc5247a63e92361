//! Knows the entries of `ctx.history` when an improver hands them back, so that they need no copying.
//!
//! Invariant: a list, a dict, or anything else that a copy would spell alike, comes back as the text that it was.

use std::cell::LazyCell;
use std::collections::HashMap;

use rsilab_ctx::Remembered;
use rsilab_record::{Entry, Outcome};
use starlark::values::dict::DictRef;
use starlark::values::{FrozenValue, Value};

use super::values::{items, to_json};

/// Above any history's size limit, which the broker enforces.
const MAX_ENTRY_SIZE: usize = 1 << 28;
/// Fewer numbers may be in place by chance, and are cheaper to copy than for the runner to look up.
const MIN_PLAIN_ENTRIES: usize = 8;

/// An entry of `ctx.history`.
#[derive(Clone, Copy)]
pub struct HeldEntry {
    pub value: FrozenValue,
    /// A number such as `1.50` is not: it comes back as `1.5`.
    returns_as_it_was: bool,
}

impl HeldEntry {
    pub fn new(value: FrozenValue, entry: &Entry) -> Self {
        let is_spelled_alike = || matches!(copy(value.to_value()), Ok(Remembered::New(it)) if it.get() == entry.get());
        Self { value, returns_as_it_was: is_frozen_collection(value.to_value()) || is_spelled_alike() }
    }

    fn is(&self, value: Value<'_>) -> bool {
        self.returns_as_it_was && self.value.to_value().ptr_eq(value)
    }
}

pub fn remembered(entries: &[Value<'_>], held: &[HeldEntry]) -> Outcome<Vec<Remembered>> {
    // It costs a pass over all of them, so only a list or a dict that has moved is looked up.
    let positions: LazyCell<HashMap<_, _>, _> =
        LazyCell::new(|| held.iter().map(|held| held.value.to_value().identity()).zip(0..).collect());
    let mut pieces = Vec::new();
    let mut next = 0;
    while let Some(&entry) = entries.get(next) {
        let is_collection = is_frozen_collection(entry);
        let has_moved = is_collection && !held.get(next).is_some_and(|held| held.is(entry));
        let start = if has_moved { positions.get(&entry.identity()).copied().unwrap_or(held.len()) } else { next };
        let pairs = held.iter().skip(start).zip(&entries[next..]);
        let count = pairs.take_while(|(held, entry)| held.is(**entry)).count();
        if count >= if is_collection { 1 } else { MIN_PLAIN_ENTRIES } {
            pieces.push(Remembered::Held(start..start + count));
            next += count;
        } else {
            pieces.push(copy(entry)?);
            next += 1;
        }
    }
    Ok(pieces)
}

fn copy(entry: Value<'_>) -> Outcome<Remembered> {
    Remembered::new(&to_json(entry, MAX_ENTRY_SIZE)?)
}

/// Only a frozen value can be one of `ctx.history`.
fn is_frozen_collection(value: Value<'_>) -> bool {
    value.unpack_frozen().is_some() && (DictRef::from_value(value).is_some() || items(value).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;
    use starlark::values::FrozenHeap;

    use super::*;

    #[test]
    fn the_pieces_spell_what_a_copy_of_every_entry_would() {
        let spellings = ["1", "2", "1.5", "1.50", "1e3", "null", r#""a""#, r#""\u0061""#, "[1]", "[]", r#"{"a":1}"#];
        let (heap, mut random) = (FrozenHeap::new(), rsilab_record::Seed::new(1).stream());
        let mut stretches = 0;
        for _ in 0..200 {
            let texts = Vec::from_iter((0..40).map(|_| spellings[random.below(spellings.len())]));
            let hold = |text: &&str| {
                let value = heap.alloc(serde_json::from_str::<serde_json::Value>(text).unwrap());
                HeldEntry::new(value, &RawValue::from_string((*text).to_owned()).unwrap().into())
            };
            let held = Vec::from_iter(texts.iter().map(hold));
            let mut entries = Vec::from_iter(held.iter().map(|held| held.value.to_value()));
            entries.swap(random.below(40), random.below(40));
            entries.remove(random.below(40));
            let spell = |piece: Remembered| match piece {
                Remembered::Held(positions) => Vec::from_iter(texts[positions].iter().map(|text| text.to_string())),
                Remembered::New(entry) => vec![entry.get().to_owned()],
            };
            let pieces = remembered(&entries, &held).unwrap();
            stretches += usize::from(pieces.len() < entries.len());
            let copies = entries.iter().flat_map(|entry| spell(copy(*entry).unwrap()));
            assert_eq!(Vec::from_iter(pieces.into_iter().flat_map(spell)), Vec::from_iter(copies));
        }
        assert!(stretches > 100, "{stretches}");
    }
}
