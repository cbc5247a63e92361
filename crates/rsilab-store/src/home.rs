//! The folder outside all studies, with the exposure ledger and each user's signing key.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use rsilab_record::{Access, ContentId, SecretKey};
use serde::{Deserialize, Serialize};

use crate::{Error, Ledger};

pub struct Home {
    pub folder: PathBuf,
    /// The name that goes into the ledger.
    pub user: String,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    user: String,
    secret: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct AccessFile {
    version: u32,
    access: Access,
}

impl Home {
    /// Remembers how a plan was run. That is kept here and not in the study, so that a stranger's study cannot choose
    /// which program is started, or where a key is sent.
    pub fn remember_access(&self, plan: ContentId, access: &Access) -> Result<(), Error> {
        let path = self.access_path(plan);
        let contents = serde_json::to_vec(&AccessFile { version: 1, access: access.clone() })?;
        let mut draft = fs::create_dir_all(&self.folder)
            .and_then(|()| tempfile::NamedTempFile::new_in(&self.folder))
            .map_err(Error::io(&self.folder))?;
        draft.write_all(&contents).and_then(|()| Ok(draft.persist(&path).map(drop)?)).map_err(Error::io(&path))
    }

    /// Empty if this user never ran the plan.
    pub fn access(&self, plan: ContentId) -> Access {
        let file =
            fs::read(self.access_path(plan)).ok().and_then(|bytes| serde_json::from_slice::<AccessFile>(&bytes).ok());
        file.map(|file| file.access).unwrap_or_default()
    }

    fn access_path(&self, plan: ContentId) -> PathBuf {
        self.folder.join(format!("access-{}.json", plan.then(ContentId::of(self.user.as_bytes())).hex()))
    }

    /// Waits until no other process has the ledger.
    pub fn ledger(&self) -> Result<Ledger, Error> {
        fs::create_dir_all(&self.folder).map_err(Error::io(&self.folder))?;
        Ledger::open(self.folder.join("exposure.jsonl"))
    }

    /// The user's key, made on first use and readable by its owner alone. A team that shares the folder has one each.
    pub fn key(&self) -> Result<SecretKey, Error> {
        let path = self.folder.join(format!("key-{}.json", ContentId::of(self.user.as_bytes()).short()));
        let failed = Error::io(&path);
        if !path.exists() {
            let mut secret = [0; 32];
            getrandom::fill(&mut secret).map_err(|cause| failed(std::io::Error::other(cause.to_string())))?;
            fs::create_dir_all(&self.folder).map_err(Error::io(&self.folder))?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder).map_err(&failed)?;
            let contents = serde_json::to_vec(&KeyFile { version: 1, user: self.user.clone(), secret })?;
            draft.write_all(&contents).and_then(|()| draft.as_file().sync_all()).map_err(&failed)?;
            // If another process got there first, its key is the key.
            if let Err(lost) = draft.persist_noclobber(&path)
                && lost.error.kind() != ErrorKind::AlreadyExists
            {
                return Err(failed(lost.error));
            }
        }
        let file: KeyFile = serde_json::from_slice(&fs::read(&path).map_err(&failed)?)
            .map_err(|_| Error::damaged(path.display(), "it is not a key; move it away and a new one will be made"))?;
        Ok(SecretKey::from_bytes(&file.secret))
    }
}
