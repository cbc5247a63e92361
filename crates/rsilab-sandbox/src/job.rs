//! What a sandbox is asked to run.

use std::cell::Cell;
use std::os::unix::net::UnixStream;

use rsilab_record::{ContentId, Tree};

use crate::{Preload, Target};

#[derive(Clone, Copy)]
pub enum EntryPoint<'a> {
    /// A module and a function of the fork server's library.
    Python(&'a str, &'a str),
    Shell(&'a str),
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Names the files, which are only made and sent when it changes.
    pub key: ContentId,
    pub files: &'a dyn Fn() -> Tree,
    pub build: Option<EntryPoint<'a>>,
    pub start: EntryPoint<'a>,
    pub preload: &'a Preload,
    /// The process gets it as descriptor 3, and is then its only holder.
    pub counterpart: Option<&'a Cell<Option<UnixStream>>>,
    /// The sandbox of the counterpart, whose time counts as this job's.
    pub partner: Option<Target>,
    /// For each exchange.
    pub seconds: f64,
    /// Once it has answered, the process waits for the next such job with the same key. Whatever it remembers would
    /// be hidden history, so this is only for code that is known to remember nothing.
    pub stays_alive: bool,
}

impl<'a> Job<'a> {
    /// With nothing to build or preload, and no counterpart.
    pub fn new(key: ContentId, files: &'a dyn Fn() -> Tree, start: EntryPoint<'a>, seconds: f64) -> Self {
        Self {
            key,
            files,
            build: None,
            start,
            preload: Preload::NOTHING,
            counterpart: None,
            partner: None,
            seconds,
            stays_alive: false,
        }
    }
}
