//! Artifacts as one file each, `artifacts/<hex id>`: the layout of format 1, and of an uncompressed bundle.

use std::fs;
use std::path::{Path, PathBuf};

use rsilab_record::ContentId;

use super::files::{self, ARTIFACT_FOLDER, NOT_A_PLAIN_FILE};
use crate::delta::MAX_TOTAL_BYTES;
use crate::{Error, Stream};

pub(super) struct ArtifactFolder(PathBuf);

impl ArtifactFolder {
    pub fn of(bundle: &Path) -> Self {
        Self(bundle.join(ARTIFACT_FOLDER))
    }

    pub fn ids(self) -> Result<Stream<'static, ContentId>, Error> {
        let entries = fs::read_dir(&self.0).map_err(|cause| Error::damaged(self.0.display(), cause))?;
        Ok(Box::new(entries.map(move |entry| {
            let entry = entry.map_err(Error::io(&self.0))?;
            let id = entry.file_name().to_str().and_then(ContentId::from_hex);
            id.ok_or_else(|| Error::damaged(entry.path().display(), "it is not an artifact of this bundle"))
        })))
    }

    pub fn contains(&self, id: ContentId) -> bool {
        fs::symlink_metadata(self.0.join(id.hex())).is_ok()
    }

    pub fn find(&self, id: ContentId) -> Result<Option<Vec<u8>>, Error> {
        if !self.contains(id) {
            return Ok(None);
        }
        let path = self.0.join(id.hex());
        if self.0.is_symlink() {
            return Err(Error::damaged(path.display(), NOT_A_PLAIN_FILE));
        }
        files::read(&path, MAX_TOTAL_BYTES).map(Some)
    }
}
