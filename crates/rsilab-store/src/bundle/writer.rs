//! Writes a bundle, which appears whole or not at all.
//!
//! Invariant: an artifact that is left out is no other's base. A delta would be unreadable without it, and would
//! reveal what the two have in common.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use rsilab_files::DraftFolder;
use rsilab_record::{ContentId, Note, Root, SecretKey, Signed, canonical_json};

use super::files::{self, ARTIFACT_FOLDER, PACK, ROOT, SIDE_LOG};
use super::frames::FrameWriter;
use super::pack::PackWriter;
use super::{Bundle, event_line};
use crate::delta::PackedArtifact;
use crate::{Error, Evidence, Layout, StoredEvent, side_log_id};

pub struct BundleWriter {
    draft: DraftFolder,
    folder: PathBuf,
    layout: Layout,
    /// `None` in the plain layout.
    pack: Option<PackWriter>,
}

/// How a copy differs from its source. That changes the root, so `key` signs it anew.
pub struct Amendment<'a> {
    /// The artifacts to leave out.
    pub withheld: BTreeSet<ContentId>,
    /// Added to the side log.
    pub notes: &'a [Note],
    pub key: &'a SecretKey,
}

impl BundleWriter {
    pub fn new(folder: &Path, layout: Layout) -> Result<Self, Error> {
        let mut draft = DraftFolder::new(folder).map_err(Error::io(folder))?;
        let pack = match layout {
            Layout::Compressed => Some(draft.create_file(PACK).and_then(PackWriter::new).map_err(Error::io(folder))?),
            Layout::Plain => None,
        };
        Ok(Self { draft, folder: folder.to_owned(), layout, pack })
    }

    pub fn copy(
        &mut self,
        evidence: &dyn Evidence,
        mut root: Signed<Root>,
        amendment: Option<Amendment<'_>>,
    ) -> Result<(), Error> {
        let is_left_out = |id| amendment.as_ref().is_some_and(|amendment| amendment.withheld.contains(&id));
        let mut artifacts = 0;
        for id in evidence.artifact_ids()? {
            let id = id?;
            if is_left_out(id) {
                continue;
            }
            artifacts += 1;
            if let Some(pack) = &mut self.pack
                && let Some(packed) = evidence.packed_artifact(id)?
                && !packed.base.is_some_and(is_left_out)
            {
                pack.add(&packed).map_err(Error::io(&self.folder))?;
            } else {
                self.artifact(id, &evidence.artifact(id)?)?;
            }
        }
        self.events(evidence.events()?)?;
        let added = amendment.iter().flat_map(|amendment| amendment.notes).map(|note| Ok(canonical_json(note)?));
        self.side_log(evidence.note_lines()?.chain(added))?;
        if let Some(Amendment { withheld, key, .. }) = amendment {
            let side_log = side_log_id(&self.written()?)?;
            root = Signed::new(Root { artifacts, withheld, side_log, ..root.body }, key)?;
        }
        self.root(&root)
    }

    pub fn artifact(&mut self, id: ContentId, bytes: &[u8]) -> Result<(), Error> {
        let written = match &mut self.pack {
            Some(pack) => PackedArtifact::whole(id, bytes).and_then(|packed| pack.add(&packed)),
            None => {
                let file = self.draft.create_file(Path::new(ARTIFACT_FOLDER).join(id.hex()));
                file.and_then(|mut file| file.write_all(bytes))
            }
        };
        written.map_err(Error::io(&self.folder))
    }

    pub fn events(&mut self, events: impl Iterator<Item = Result<StoredEvent, Error>>) -> Result<(), Error> {
        let lines = events.map(|event| Ok(event_line::encode(&event?)));
        self.lines(files::events(self.layout), self.layout, lines)
    }

    pub fn side_log(&mut self, lines: impl Iterator<Item = Result<Vec<u8>, Error>>) -> Result<(), Error> {
        self.lines(SIDE_LOG, Layout::Plain, lines)
    }

    /// Completes the bundle, so it comes last.
    pub fn root(&mut self, root: &Signed<Root>) -> Result<(), Error> {
        if let Some(pack) = &mut self.pack {
            pack.flush().map_err(Error::io(&self.folder))?;
        }
        self.lines(ROOT, Layout::Plain, std::iter::once(Ok(canonical_json(root)?)))
    }

    fn lines(
        &mut self,
        name: &str,
        layout: Layout,
        lines: impl Iterator<Item = Result<Vec<u8>, Error>>,
    ) -> Result<(), Error> {
        let failed = Error::io(&self.folder);
        let file = self.draft.create_file(name).map_err(&failed)?;
        let mut writer: Box<dyn Write> = match layout {
            Layout::Compressed => Box::new(FrameWriter::new(file)),
            Layout::Plain => Box::new(BufWriter::new(file)),
        };
        for line in lines {
            writer.write_all(&line?).and_then(|()| writer.write_all(b"\n")).map_err(&failed)?;
        }
        writer.flush().map_err(&failed)
    }

    /// The draft, to read before it gets its name.
    pub fn written(&self) -> Result<Bundle, Error> {
        Bundle::open(self.draft.path())
    }

    pub fn publish(self) -> Result<(), Error> {
        self.draft.publish().map_err(Error::io(&self.folder))
    }

    /// Takes the place of the folder that is there.
    pub fn replace(self) -> Result<(), Error> {
        self.draft.replace().map_err(Error::io(&self.folder))
    }
}
