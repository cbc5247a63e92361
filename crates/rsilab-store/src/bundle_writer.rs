//! Writes a bundle, which appears whole or not at all.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use rsilab_files::DraftFolder;
use rsilab_record::{ContentId, Root, SecretKey, Signed, canonical_json};

use crate::bundle::{ARTIFACTS, EVENTS, ROOT, SIDE_LOG, event_line};
use crate::{Bundle, Error, Evidence, StoredEvent};

pub struct BundleWriter {
    draft: DraftFolder,
    folder: PathBuf,
}

impl BundleWriter {
    pub fn new(folder: &Path) -> Result<Self, Error> {
        Ok(Self { draft: DraftFolder::new(folder).map_err(Error::io(folder))?, folder: folder.to_owned() })
    }

    /// Leaving artifacts out changes the root, so the key that comes with them signs it anew.
    pub fn copy(
        &mut self,
        evidence: &dyn Evidence,
        mut root: Signed<Root>,
        leave_out: Option<(BTreeSet<ContentId>, &SecretKey)>,
    ) -> Result<(), Error> {
        let mut artifacts = 0;
        for id in evidence.artifact_ids()? {
            let id = id?;
            if !leave_out.as_ref().is_some_and(|(ids, _)| ids.contains(&id)) {
                self.artifact(id, &evidence.artifact(id)?)?;
                artifacts += 1;
            }
        }
        if let Some((withheld, key)) = leave_out {
            root = Signed::new(Root { artifacts, withheld, ..root.body }, key)?;
        }
        self.events(evidence.events()?)?;
        self.side_log(evidence.note_lines()?)?;
        self.root(&root)
    }

    pub fn artifact(&mut self, id: ContentId, bytes: &[u8]) -> Result<(), Error> {
        let file = self.draft.create_file(Path::new(ARTIFACTS).join(id.hex()));
        file.and_then(|mut file| file.write_all(bytes)).map_err(Error::io(&self.folder))
    }

    pub fn events(&mut self, events: impl Iterator<Item = Result<StoredEvent, Error>>) -> Result<(), Error> {
        self.lines(EVENTS, events.map(|stored| Ok(event_line(&stored?))))
    }

    pub fn side_log(&mut self, lines: impl Iterator<Item = Result<Vec<u8>, Error>>) -> Result<(), Error> {
        self.lines(SIDE_LOG, lines)
    }

    pub fn root(&mut self, root: &Signed<Root>) -> Result<(), Error> {
        self.lines(ROOT, std::iter::once(Ok(canonical_json(root)?)))
    }

    fn lines(&mut self, name: &str, lines: impl Iterator<Item = Result<Vec<u8>, Error>>) -> Result<(), Error> {
        let failed = Error::io(&self.folder);
        let mut file = BufWriter::new(self.draft.create_file(name).map_err(&failed)?);
        for line in lines {
            file.write_all(&line?).and_then(|()| file.write_all(b"\n")).map_err(&failed)?;
        }
        file.flush().map_err(&failed)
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
