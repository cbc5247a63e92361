//! An event as a line of a bundle: `{"event":…,"id":"…"}`. That is canonical JSON itself, so it has one spelling.

use rsilab_record::EventId;

use crate::StoredEvent;

const OPENING: &[u8] = br#"{"event":"#;
const BEFORE_ID: &[u8] = br#","id":""#;
const CLOSING: &[u8] = br#""}"#;
const ID_LENGTH: usize = 71;

pub(super) fn encode(event: &StoredEvent) -> Vec<u8> {
    [OPENING, &event.json, BEFORE_ID, event.id.to_string().as_bytes(), CLOSING].concat()
}

pub(super) fn decode(mut line: Vec<u8>) -> Option<StoredEvent> {
    let inner = line.strip_prefix(OPENING)?.strip_suffix(CLOSING)?;
    let (json, id) = inner.split_at_checked(inner.len().checked_sub(ID_LENGTH)?)?;
    let length = json.strip_suffix(BEFORE_ID)?.len();
    let id = EventId(str::from_utf8(id).ok()?.parse().ok()?);
    line.drain(..OPENING.len());
    line.truncate(length);
    Some(StoredEvent { id, json: line })
}
