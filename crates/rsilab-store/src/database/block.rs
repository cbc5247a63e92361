//! Consecutive events of one chain, as one row.
//!
//! An id does not compress, but it can be computed again. So a block stores only its last id, and each event's JSON has
//! a marker in place of the id of the event before it.

use std::io::{self, BufRead};

use rsilab_record::{ContentId, EventId};

use crate::StoredEvent;
use crate::compression::{EVENT_LEVEL, compress, decompress};
use crate::evidence::MAX_LINE_BYTES;

/// A block ends with the event that takes it past this size.
const BLOCK_BYTES: usize = 1 << 20;
const ID_DIGITS: usize = 64;
/// JSON never holds this byte unescaped.
const PREV_MARKER: u8 = 1;
/// In canonical JSON only `seq` comes after `prev`, so its digits end within this many bytes of the event's end.
const TAIL_BYTES: usize = 32;

pub(super) struct Block {
    pub last_seq: i64,
    pub last_id: EventId,
    /// One line for each event.
    pub frame: Vec<u8>,
}

pub(super) fn encode(events: &[(u64, StoredEvent)]) -> io::Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut lines = Vec::new();
    let mut prev = None;
    for (index, (seq, event)) in events.iter().enumerate() {
        let json = &event.json;
        if json.len() as u64 >= MAX_LINE_BYTES || json.contains(&b'\n') || json.contains(&PREV_MARKER) {
            return Err(io::Error::other(format!("event {seq} is not a line of JSON under {MAX_LINE_BYTES} bytes")));
        }
        match prev.and_then(|prev| find_digits(json, prev)) {
            Some(start) => {
                lines.extend_from_slice(&json[..start]);
                lines.push(PREV_MARKER);
                lines.extend_from_slice(&json[start + ID_DIGITS..]);
            }
            None => lines.extend_from_slice(json),
        }
        lines.push(b'\n');
        prev = Some(event.id);
        if lines.len() >= BLOCK_BYTES || index + 1 == events.len() {
            let frame = compress(&lines, &[], EVENT_LEVEL)?;
            blocks.push(Block { last_seq: *seq as i64, last_id: event.id, frame });
            lines.clear();
            prev = None;
        }
    }
    Ok(blocks)
}

fn find_digits(json: &[u8], id: EventId) -> Option<usize> {
    let digits = digits(id);
    let from = json.len().saturating_sub(ID_DIGITS + TAIL_BYTES);
    json[from..].windows(ID_DIGITS).position(|window| window == digits).map(|offset| from + offset)
}

fn digits(id: EventId) -> [u8; ID_DIGITS] {
    let mut digits = [0; ID_DIGITS];
    hex::encode_to_slice(id.0.0, &mut digits).expect("there are two digits for each byte");
    digits
}

impl Block {
    pub fn decode(&self) -> Result<Vec<StoredEvent>, String> {
        let lines = decompress(&self.frame, &[], MAX_LINE_BYTES + BLOCK_BYTES as u64)?;
        let mut events: Vec<StoredEvent> = Vec::new();
        let mut unread = &lines[..];
        while !unread.is_empty() {
            if lines.len() - unread.len() >= BLOCK_BYTES {
                return Err("it holds more events than a block may".to_owned());
            }
            let start = unread;
            let length = unread.skip_until(b'\n').map_err(|cause| cause.to_string())?;
            let line = start[..length].strip_suffix(b"\n").ok_or("it ends in the middle of an event")?;
            let json = match events.last() {
                Some(prev) => restore_prev(line, prev.id),
                None => line.to_vec(),
            };
            events.push(StoredEvent { id: EventId(ContentId::of(&json)), json });
        }
        if events.last().map(|event| event.id) != Some(self.last_id) {
            return Err("its bytes do not match its id".to_owned());
        }
        Ok(events)
    }
}

fn restore_prev(line: &[u8], prev: EventId) -> Vec<u8> {
    let (body, tail) = line.split_at(line.len().saturating_sub(TAIL_BYTES + 1));
    match tail.iter().position(|byte| *byte == PREV_MARKER) {
        Some(at) => [body, &tail[..at], &digits(prev), &tail[at + 1..]].concat(),
        None => line.to_vec(),
    }
}
