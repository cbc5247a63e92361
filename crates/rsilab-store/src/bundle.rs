//! A study as plain files: `root.json`, `events.jsonl`, `side-log.jsonl` and `artifacts/<hex id>`.
//!
//! Invariant: a bundle is a stranger's input. No path is taken from its contents, links are not followed, and every
//! read is bounded.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rsilab_record::{Chain, ContentId, EventId, FORMAT_VERSION, Root, Signed};

use crate::{Error, Evidence, StoredEvent, Stream};

pub(crate) const ROOT: &str = "root.json";
pub(crate) const EVENTS: &str = "events.jsonl";
pub(crate) const SIDE_LOG: &str = "side-log.jsonl";
pub(crate) const ARTIFACTS: &str = "artifacts";

/// A line is `{"event":…,"id":"…"}`, which is canonical JSON itself, so it has exactly one spelling.
const OPENING: &[u8] = br#"{"event":"#;
const BEFORE_ID: &[u8] = br#","id":""#;
const CLOSING: &[u8] = br#""}"#;
const ID_LENGTH: usize = 71;

const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_ARTIFACT_BYTES: u64 = 2 << 30;

pub struct Bundle {
    folder: PathBuf,
    /// Where each chain starts in the events file, and how many events it has.
    index: OnceLock<BTreeMap<Chain, (u64, usize)>>,
}

impl Bundle {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        fs::metadata(folder).map_err(Error::io(folder))?;
        if ![ROOT, EVENTS].iter().any(|name| folder.join(name).exists()) {
            return Err(Error::Foreign(folder.to_owned()));
        }
        Ok(Self { folder: folder.to_owned(), index: OnceLock::new() })
    }

    /// Whether the folder holds a bundle's files and no others.
    pub fn is_alone_in(folder: &Path) -> bool {
        let holds_only = |folder: &Path, belongs: fn(&str, bool) -> bool| {
            fs::read_dir(folder).into_iter().flatten().flatten().all(|entry| {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                entry.file_name().to_str().is_some_and(|name| belongs(name, is_folder))
            })
        };
        let is_part = |name: &str, is_folder| {
            if is_folder { name == ARTIFACTS } else { [ROOT, EVENTS, SIDE_LOG].contains(&name) }
        };
        let is_artifact = |name: &str, is_folder: bool| !is_folder && ContentId::from_hex(name).is_some();
        folder.join(ROOT).is_file() && holds_only(folder, is_part) && holds_only(&folder.join(ARTIFACTS), is_artifact)
    }

    /// Whether this bundle holds every event of `earlier`, and withholds nothing more.
    pub fn extends(&self, earlier: &Self) -> Result<bool, Error> {
        let Some((ours, theirs)) = self.root()?.zip(earlier.root()?) else { return Ok(false) };
        for (chain, head) in &theirs.body.chains {
            let is_held = ours.body.chains.get(chain) == Some(head)
                || self.chain(*chain)?.any(|stored| stored.is_ok_and(|stored| stored.id == head.id));
            if !is_held {
                return Ok(false);
            }
        }
        Ok(ours.body.withheld.is_subset(&theirs.body.withheld))
    }

    fn file(&self, path: &Path, limit: u64) -> Result<File, Error> {
        match fs::symlink_metadata(path) {
            Err(cause) => Err(Error::damaged(path.display(), cause)),
            Ok(found) if !found.is_file() || self.folder.join(ARTIFACTS).is_symlink() => {
                Err(Error::damaged(path.display(), "it is not a plain file inside the bundle"))
            }
            Ok(found) if found.len() > limit => {
                Err(Error::damaged(path.display(), format!("it is over {limit} bytes")))
            }
            Ok(_) => File::open(path).map_err(Error::io(path)),
        }
    }

    fn read(&self, path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.file(path, limit)?.read_to_end(&mut bytes).map_err(Error::io(path))?;
        Ok(bytes)
    }

    fn lines(&self, name: &str, offset: u64) -> Result<Stream<'static, Vec<u8>>, Error> {
        let path = self.folder.join(name);
        let mut file = self.file(&path, u64::MAX)?;
        file.seek(SeekFrom::Start(offset)).map_err(Error::io(&path))?;
        let mut reader = Some(BufReader::with_capacity(1 << 16, file));
        Ok(Box::new(std::iter::from_fn(move || {
            let mut line = Vec::new();
            let failure = match reader.as_mut()?.take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(_) if line.pop() == Some(b'\n') => return Some(Ok(line)),
                Ok(_) => Error::damaged(path.display(), "it is cut off in the middle of a line; copy the bundle again"),
                Err(cause) => Error::io(&path)(cause),
            };
            reader = None;
            Some(Err(failure))
        })))
    }

    fn events_from(&self, offset: u64) -> Result<Stream<'static, StoredEvent>, Error> {
        let unwrap = |mut line: Vec<u8>| {
            let rest = line.strip_prefix(OPENING)?.strip_suffix(CLOSING)?;
            let (json, id) = rest.split_at_checked(rest.len().checked_sub(ID_LENGTH)?)?;
            let (length, id) = (json.strip_suffix(BEFORE_ID)?.len(), EventId(str::from_utf8(id).ok()?.parse().ok()?));
            line.drain(..OPENING.len());
            line.truncate(length);
            Some(StoredEvent { id, json: line })
        };
        Ok(Box::new(self.lines(EVENTS, offset)?.zip(1..).map(move |(line, number): (_, u64)| {
            unwrap(line?)
                .ok_or_else(|| Error::damaged(format!("{EVENTS}:{number}"), "it is not an event as rsilab writes one"))
        })))
    }

    fn artifact_path(&self, id: ContentId) -> PathBuf {
        self.folder.join(ARTIFACTS).join(id.hex())
    }
}

impl Evidence for Bundle {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        let path = self.folder.join(ROOT);
        let bytes = self.read(&path, MAX_LINE_BYTES)?;
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(path.display(), cause))?;
        if value["body"]["format"] != Root::FORMAT {
            return Err(Error::Foreign(self.folder.clone()));
        }
        // Asked of the plain JSON, so that such a root that does not parse is called damaged, and not newer.
        let version = value["body"]["version"].as_u64();
        let withholds_scores =
            version == Some(Root::WITHHELD_VERSION.into()) && !value["body"]["withheld"][0].is_null();
        if version > Some(FORMAT_VERSION.into()) && !withholds_scores {
            return Err(Error::Newer(self.folder.clone()));
        }
        serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(path.display(), cause))
    }

    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error> {
        self.events_from(0)
    }

    fn chain(&self, chain: Chain) -> Result<Stream<'_, StoredEvent>, Error> {
        if self.index.get().is_none() {
            let (mut index, mut offset) = (BTreeMap::new(), 0);
            for stored in self.events()? {
                let stored = stored?;
                index.entry(stored.event()?.chain).or_insert((offset, 0)).1 += 1;
                offset += (OPENING.len() + stored.json.len() + BEFORE_ID.len() + ID_LENGTH + CLOSING.len() + 1) as u64;
            }
            self.index.get_or_init(|| index);
        }
        let (offset, count) = self.index.get().and_then(|index| index.get(&chain)).copied().unwrap_or_default();
        Ok(Box::new(self.events_from(offset)?.take(count)))
    }

    fn note_lines(&self) -> Result<Stream<'_, Vec<u8>>, Error> {
        self.lines(SIDE_LOG, 0)
    }

    fn artifact_ids(&self) -> Result<Stream<'_, ContentId>, Error> {
        let folder = self.folder.join(ARTIFACTS);
        let entries = fs::read_dir(&folder).map_err(|cause| Error::damaged(folder.display(), cause))?;
        Ok(Box::new(entries.map(move |entry| {
            let entry = entry.map_err(Error::io(&folder))?;
            let id = entry.file_name().to_str().and_then(ContentId::from_hex);
            id.ok_or_else(|| Error::damaged(entry.path().display(), "it is not an artifact of this bundle"))
        })))
    }

    fn has_artifact(&self, id: ContentId) -> Result<bool, Error> {
        Ok(fs::symlink_metadata(self.artifact_path(id)).is_ok())
    }

    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        if !self.has_artifact(id)? {
            let root = self.root()?.map(|root| root.body);
            let is_withheld =
                root.is_some_and(|root| id != root.plan && (root.withholds_scores() || root.withheld.contains(&id)));
            return Err(if is_withheld { Error::Withheld(self.folder.clone()) } else { Error::Missing(id) });
        }
        self.read(&self.artifact_path(id), MAX_ARTIFACT_BYTES)
    }
}

pub(crate) fn event_line(stored: &StoredEvent) -> Vec<u8> {
    [OPENING, &stored.json, BEFORE_ID, stored.id.to_string().as_bytes(), CLOSING].concat()
}
