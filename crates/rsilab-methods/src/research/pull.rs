//! Copying another node's objects. Each passes the same checks as a posted one, so the source need not be trusted.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::require;
use crate::node::{LogPage, LogQuery, Stored, scan};
use crate::wire::{id_of, parse};
use crate::{Cursor, Error, Id, Kind, Node, Remote, Result};

/// A source that sends this many bad objects is not worth more work.
const MAX_REFUSALS: usize = 1000;
/// The longest chain of dependencies that is followed, where the source lists objects out of order.
const MAX_DEPTH: usize = 4096;

#[derive(Debug, Default, Serialize)]
pub struct Pulled {
    pub stored: usize,
    /// With the reason for each.
    pub refused: BTreeMap<Id, String>,
}

pub enum Peer<'a> {
    Folder(&'a dyn Node),
    Url(&'a Remote),
}

pub fn pull(from: Peer, into: &dyn Node) -> Result<Pulled> {
    let source: &dyn Node = match from {
        Peer::Folder(node) => node,
        Peer::Url(remote) => &UncheckedRemote(remote),
    };
    let mut pull = Pull { source, into, pulled: Pulled::default() };
    match from {
        Peer::Url(remote) if !remote.has_log()? => pull.import_dataset(remote)?,
        _ => {
            scan(source, LogQuery::default(), |entry| pull.import(entry.object))?;
        }
    }
    Ok(pull.pulled)
}

struct Pull<'a> {
    source: &'a dyn Node,
    into: &'a dyn Node,
    pulled: Pulled,
}

impl Pull<'_> {
    fn import_dataset(&mut self, remote: &Remote) -> Result<()> {
        let mut cursor = None;
        loop {
            let mut page = remote.dataset_page(cursor)?;
            for (kind, list) in Kind::DATASET.into_iter().zip(page.lists()) {
                for listed in list.drain(..) {
                    self.import(Stored { id: listed.id, kind, value: listed.value })?;
                }
            }
            let Some(next) = page.next_cursor else { return Ok(()) };
            let next: Option<Cursor> = Some(next.parse()?);
            require!(next > cursor, "the source's cursor does not advance");
            cursor = next;
        }
    }

    /// Stores an object, after fetching whatever it turns out to need.
    fn import(&mut self, object: Stored) -> Result<()> {
        let mut waiting = vec![object];
        while let Some(object) = waiting.pop() {
            let refusal = match self.store(&object) {
                Ok(()) => continue,
                Err(error) if error.is_refusal() => error,
                Err(error) => return Err(error),
            };
            if let Error::Missing { id, .. } = refusal
                && waiting.len() < MAX_DEPTH
                && let Some(needed) = self.fetch(id)?
            {
                waiting.extend([object, needed]);
                continue;
            }
            self.pulled.refused.insert(object.id, refusal.to_string());
            require!(self.pulled.refused.len() < MAX_REFUSALS, "the source sent {MAX_REFUSALS} bad objects: {refusal}");
        }
        Ok(())
    }

    fn store(&mut self, object: &Stored) -> Result<()> {
        if self.into.get(object.id)?.is_none() {
            let value = parse(object.value.get().as_bytes())?;
            require!(id_of(&value)? == object.id, "the source sent other bytes under this id");
            self.into.put(object.kind, &value)?;
            self.pulled.stored += 1;
        }
        Ok(())
    }

    /// `None` where fetching cannot help: the object was refused, is of the wrong kind, or cannot be had.
    fn fetch(&self, id: Id) -> Result<Option<Stored>> {
        if self.pulled.refused.contains_key(&id) || self.into.get(id)?.is_some() {
            return Ok(None);
        }
        self.source.get(id).or_else(|error| if error.is_refusal() { Ok(None) } else { Err(error) })
    }
}

/// Skips the check of ids in the log, so that one forged entry is refused alone and does not fail its whole page.
struct UncheckedRemote<'a>(&'a Remote);

impl Node for UncheckedRemote<'_> {
    fn get(&self, id: Id) -> Result<Option<Stored>> {
        self.0.get(id)
    }

    fn put(&self, kind: Kind, value: &serde_json::Value) -> Result<Id> {
        self.0.put(kind, value)
    }

    fn log(&self, query: &LogQuery) -> Result<LogPage> {
        self.0.unchecked_log(query)
    }
}
