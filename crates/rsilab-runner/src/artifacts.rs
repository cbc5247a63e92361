//! Reading the artifacts that a lineage's events name.

use rsilab_record::{Code, ContentId, Entry};
use rsilab_store::Evidence;

use crate::error::Error;

/// A study, or a journal that also holds what its unfinished step has made.
pub trait ArtifactSource {
    /// Files that `known` has are not read again.
    fn code(&self, id: ContentId, known: &Code) -> Result<Code, Error>;
    fn entries(&self, id: ContentId) -> Result<Vec<Entry>, Error>;
}

impl ArtifactSource for dyn Evidence + '_ {
    fn code(&self, id: ContentId, known: &Code) -> Result<Code, Error> {
        Ok(self.load_code(id, Some(known))?)
    }

    fn entries(&self, id: ContentId) -> Result<Vec<Entry>, Error> {
        Ok(self.load(id)?)
    }
}
