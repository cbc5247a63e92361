//! The folder outside all studies, with the exposure ledger and each user's signing key.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rsilab_record::{Access, ContentId, SecretKey};
use serde::{Deserialize, Serialize};

use crate::{Error, Ledger, LedgerItem, ledger, sharing};

const WORK_FOLDER: &str = "slurm";

#[derive(Clone)]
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
    /// Remembers the interpreter and the adapter that a plan was run with, which a bundle does not carry.
    pub fn remember_access(&self, plan: ContentId, access: &Access) -> Result<(), Error> {
        let path = self.access_path(plan);
        let contents = serde_json::to_vec(&AccessFile { version: 1, access: access.clone() })?;
        let mut draft = sharing::make_home_folder(&self.folder)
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
        self.own_file(&format!("access-{}", plan.then(ContentId::of(self.user.as_bytes())).hex()))
    }

    /// Two accounts may go by one name, or by none. The second to come gets a file with its user id in the name.
    fn own_file(&self, stem: &str) -> PathBuf {
        let plain = self.folder.join(format!("{stem}.json"));
        let numbered = self.folder.join(format!("{stem}-{}.json", sharing::user_id()));
        let is_taken = plain.exists() && !sharing::is_own(&plain);
        if is_taken || numbered.exists() { numbered } else { plain }
    }

    /// The ledger, to add to. Waits until no other process has it.
    pub fn ledger(&self) -> Result<Ledger, Error> {
        sharing::make_home_folder(&self.folder).map_err(|cause| ledger::refusal(&self.folder, cause))?;
        self.share();
        Ledger::open(&self.folder)
    }

    /// Visits the ledger's entries and faults. It needs only the right to read.
    pub fn list_ledger(&self, visit: impl FnMut(LedgerItem)) -> Result<(), Error> {
        self.share();
        Ledger::list(&self.folder, visit)
    }

    /// Where the ledger is and how much it holds. An error, with its cure, if it has a fault or cannot be added to.
    pub fn check_ledger(&self) -> Result<String, Error> {
        let path = self.folder.join(Ledger::FILE);
        let mut entries = 0;
        let mut faults = Vec::new();
        self.list_ledger(|item| match item {
            LedgerItem::Entry(_) => entries += 1,
            LedgerItem::Fault(fault) => faults.push(fault),
        })?;
        if let Some(first) = faults.first() {
            let rest = if faults.len() > 1 { " `rsilab exposure` lists the other faults." } else { "" };
            let cause = format!("new assessments are exploratory until it is mended. {first}{rest}");
            return Err(Error::damaged(path.display(), cause));
        }
        self.ledger()?;
        Ok(format!("{}, with {entries} {}", path.display(), if entries == 1 { "entry" } else { "entries" }))
    }

    /// The default folder for work on a cluster. It is made when it is first needed.
    pub fn work_folder(&self) -> PathBuf {
        self.share();
        self.folder.join(WORK_FOLDER)
    }

    /// The folder may have been opened to a team after this user made things in it.
    fn share(&self) {
        Ledger::share(&self.folder);
        sharing::share(&self.folder.join(WORK_FOLDER));
    }

    /// The user's key, made on first use and readable by its owner alone. A team that shares the folder has one each.
    pub fn key(&self) -> Result<SecretKey, Error> {
        let stem = format!("key-{}", ContentId::of(self.user.as_bytes()).short());
        // Another account of the same name may take the first name while this one makes its key.
        self.make_key(&self.own_file(&stem))?;
        let path = self.own_file(&stem);
        self.make_key(&path)?;
        // Opening the folder to a team with `chmod -R` opens the keys too. On a read-only mount they stay as they are.
        if fs::metadata(&path).is_ok_and(|key| key.permissions().mode() & 0o077 != 0) {
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o600));
        }
        let file: KeyFile = serde_json::from_slice(&fs::read(&path).map_err(Error::io(&path))?)
            .map_err(|_| Error::damaged(path.display(), "it is not a key; move it away and a new one will be made"))?;
        Ok(SecretKey::from_bytes(&file.secret))
    }

    fn make_key(&self, path: &Path) -> Result<(), Error> {
        if path.exists() {
            return Ok(());
        }
        let failed = Error::io(path);
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|cause| failed(std::io::Error::other(cause.to_string())))?;
        let mut draft = sharing::make_home_folder(&self.folder)
            .and_then(|()| tempfile::NamedTempFile::new_in(&self.folder))
            .map_err(|cause| ledger::refusal(&self.folder, cause))?;
        let contents = serde_json::to_vec(&KeyFile { version: 1, user: self.user.clone(), secret })?;
        draft.write_all(&contents).and_then(|()| draft.as_file().sync_all()).map_err(&failed)?;
        // If another process got there first, its key is the key.
        match draft.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(failed(lost.error)),
            _ => Ok(()),
        }
    }
}
