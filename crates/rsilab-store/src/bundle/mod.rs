//! A study as a folder of files: the root, the side log, the events and the artifacts, in one of two layouts.
//!
//! Invariant: a bundle is a stranger's input. No path is taken from its contents, links are not followed, and every
//! read is bounded.

mod artifact_folder;
mod event_line;
mod files;
mod frames;
mod lines;
mod pack;
mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rsilab_record::{Chain, ContentId, FORMAT_VERSION, Root, Signed};
use serde::Deserialize;

use self::artifact_folder::ArtifactFolder;
use self::files::{ARTIFACT_FOLDER, COMPRESSED_EVENTS, PACK, PLAIN_EVENTS, ROOT, SIDE_LOG};
use self::frames::Position;
use self::lines::Lines;
use self::pack::Pack;
pub use self::writer::{Amendment, BundleWriter};
use crate::delta::PackedArtifact;
use crate::evidence::MAX_LINE_BYTES;
use crate::unpack::{Unpacked, Unpacker};
use crate::{Error, Evidence, Layout, StoredEvent, Stream};

pub struct Bundle {
    folder: PathBuf,
    layout: Layout,
    /// Made from the events themselves, so that `chain` cannot give other events than `events` does.
    chains: OnceLock<BTreeMap<Chain, Span>>,
    pack: OnceLock<Pack>,
    unpacker: Unpacker,
}

/// Where a chain lies in the events file.
struct Span {
    start: Position,
    events: usize,
}

impl Bundle {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        fs::metadata(folder).map_err(Error::io(folder))?;
        let has = |name: &str| fs::symlink_metadata(folder.join(name)).is_ok();
        if !has(ROOT) && !has(COMPRESSED_EVENTS) && !has(PLAIN_EVENTS) {
            return Err(Error::Foreign(folder.to_owned()));
        }
        Ok(Self {
            folder: folder.to_owned(),
            layout: if has(COMPRESSED_EVENTS) || has(PACK) { Layout::Compressed } else { Layout::Plain },
            chains: OnceLock::new(),
            pack: OnceLock::new(),
            unpacker: Unpacker::default(),
        })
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
            let files = [ROOT, SIDE_LOG, COMPRESSED_EVENTS, PACK, PLAIN_EVENTS];
            if is_folder { name == ARTIFACT_FOLDER } else { files.contains(&name) }
        };
        let is_artifact = |name: &str, is_folder: bool| !is_folder && ContentId::from_hex(name).is_some();
        folder.join(ROOT).is_file()
            && holds_only(folder, is_part)
            && holds_only(&folder.join(ARTIFACT_FOLDER), is_artifact)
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

    /// Someone could take files of the other layout for evidence, though nothing checks them.
    fn require_one_layout(&self) -> Result<(), Error> {
        for path in [PLAIN_EVENTS, ARTIFACT_FOLDER].map(|name| self.folder.join(name)) {
            if self.layout == Layout::Compressed && fs::symlink_metadata(&path).is_ok() {
                let cause = "it is no part of a compressed bundle, and cannot be checked; move it out of the folder";
                return Err(Error::damaged(path.display(), cause));
            }
        }
        Ok(())
    }

    fn events_from(&self, start: Position) -> Result<Stream<'static, (Position, StoredEvent)>, Error> {
        let name = files::events(self.layout);
        let lines = Lines::open(self.folder.join(name), self.layout, start)?;
        Ok(Box::new(lines.zip(1_u64..).map(move |(line, number)| {
            let (position, line) = line?;
            let malformed = || Error::damaged(format!("{name}:{number}"), "it is not an event as rsilab writes one");
            Ok((position, event_line::decode(line).ok_or_else(malformed)?))
        })))
    }

    fn chains(&self) -> Result<&BTreeMap<Chain, Span>, Error> {
        #[derive(Deserialize)]
        struct InChain {
            chain: Chain,
        }
        if let Some(chains) = self.chains.get() {
            return Ok(chains);
        }
        let mut chains = BTreeMap::new();
        for found in self.events_from(Position::default())? {
            let (start, event) = found?;
            let InChain { chain } = serde_json::from_slice(&event.json)
                .map_err(|cause| Error::damaged(format!("event {}", event.id), cause))?;
            chains.entry(chain).or_insert(Span { start, events: 0 }).events += 1;
        }
        Ok(self.chains.get_or_init(|| chains))
    }

    fn pack(&self) -> Result<&Pack, Error> {
        if let Some(pack) = self.pack.get() {
            return Ok(pack);
        }
        let pack = Pack::open(self.folder.join(PACK))?;
        Ok(self.pack.get_or_init(|| pack))
    }

    fn why_absent(&self, id: ContentId) -> Result<Error, Error> {
        let root = self.root()?.map(|root| root.body);
        let is_withheld =
            root.is_some_and(|root| id != root.plan && (root.withholds_scores() || root.withheld.contains(&id)));
        Ok(if is_withheld { Error::Withheld(self.folder.clone()) } else { Error::Missing(id) })
    }
}

impl Evidence for Bundle {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        let path = self.folder.join(ROOT);
        let bytes = files::read(&path, MAX_LINE_BYTES)?;
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(path.display(), cause))?;
        if value["body"]["format"] != Root::FORMAT {
            return Err(Error::Foreign(self.folder.clone()));
        }
        // Asked of the plain JSON, so that such a root that does not parse is called damaged, and not newer.
        let version = value["body"]["version"].as_u64();
        if version > Some(FORMAT_VERSION.into()) {
            return Err(Error::Newer(self.folder.clone()));
        }
        serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(path.display(), cause))
    }

    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error> {
        let stray = self.require_one_layout().err().map(Err);
        let events = self.events_from(Position::default())?.map(|found| Ok(found?.1));
        Ok(Box::new(stray.into_iter().chain(events)))
    }

    fn chain(&self, chain: Chain) -> Result<Stream<'_, StoredEvent>, Error> {
        let Some(span) = self.chains()?.get(&chain) else { return Ok(Box::new(std::iter::empty())) };
        Ok(Box::new(self.events_from(span.start)?.take(span.events).map(|found| Ok(found?.1))))
    }

    fn note_lines(&self) -> Result<Stream<'_, Vec<u8>>, Error> {
        let lines = Lines::open(self.folder.join(SIDE_LOG), Layout::Plain, Position::default())?;
        Ok(Box::new(lines.map(|line| Ok(line?.1))))
    }

    fn artifact_ids(&self) -> Result<Stream<'_, ContentId>, Error> {
        match self.layout {
            Layout::Compressed => Ok(Box::new(self.pack()?.ids())),
            Layout::Plain => ArtifactFolder::of(&self.folder).ids(),
        }
    }

    fn has_artifact(&self, id: ContentId) -> Result<bool, Error> {
        match self.layout {
            Layout::Compressed => self.pack()?.contains(id),
            Layout::Plain => Ok(ArtifactFolder::of(&self.folder).contains(id)),
        }
    }

    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        let found = match self.layout {
            Layout::Compressed => self.unpacker.unpack(id, |id| self.pack()?.find(id))?.map(Unpacked::into_bytes),
            Layout::Plain => ArtifactFolder::of(&self.folder).find(id)?,
        };
        match found {
            Some(bytes) => Ok(bytes),
            None => Err(self.why_absent(id)?),
        }
    }

    fn layout(&self) -> Layout {
        self.layout
    }

    fn packed_artifact(&self, id: ContentId) -> Result<Option<PackedArtifact>, Error> {
        match self.layout {
            Layout::Compressed => self.pack()?.find(id),
            Layout::Plain => Ok(None),
        }
    }
}
