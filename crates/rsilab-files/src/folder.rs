//! A folder that is filled under a hidden name, and then renamed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with, syncfs};

use crate::paths::{is_unsupported_flag, publish, sync_folder};
use crate::scratch::lock_scratch_folders;
use crate::{Scratch, resolve};

/// Beyond this many files, syncing the whole file system once is faster than syncing each.
const MAX_FILES_SYNCED_SINGLY: usize = 256;

pub struct DraftFolder {
    scratch: Scratch,
    draft: PathBuf,
    target: PathBuf,
    files: Vec<PathBuf>,
    /// Opened before anything is written, since `syncfs` reports only the errors that came after that.
    handle: File,
}

impl DraftFolder {
    pub fn new(target: &Path) -> io::Result<Self> {
        let target = resolve(target)?;
        let scratch = Scratch::beside(&target)?;
        let draft = scratch.path().join("draft");
        fs::create_dir(&draft)?;
        let handle = File::open(&draft)?;
        Ok(Self { scratch, draft, target, files: Vec::new(), handle })
    }

    /// Where the draft is until it gets its name.
    pub fn path(&self) -> &Path {
        &self.draft
    }

    /// `name` is relative, and may lie in folders that do not exist yet.
    pub fn create_file(&mut self, name: impl AsRef<Path>) -> io::Result<File> {
        let _guard = lock_scratch_folders();
        let mut folder = self.draft.clone();
        // Not `create_dir_all`, which would bring back a draft that has been removed, without its earlier files.
        for part in name.as_ref().parent().into_iter().flatten() {
            folder.push(part);
            if !folder.is_dir() {
                fs::create_dir(&folder)?;
            }
        }
        let path = self.draft.join(name);
        let file = File::create_new(&path)?;
        self.files.push(path);
        Ok(file)
    }

    /// Fails if the target exists, unless it is an empty folder.
    pub fn publish(self) -> io::Result<()> {
        self.sync()?;
        let _guard = lock_scratch_folders();
        publish(&self.target, || fs::rename(&self.draft, &self.target))
    }

    /// Replaces the target folder, and deletes its old contents.
    pub fn replace(self) -> io::Result<()> {
        self.sync()?;
        let _guard = lock_scratch_folders();
        publish(&self.target, || match renameat_with(CWD, &self.draft, CWD, &self.target, RenameFlags::EXCHANGE) {
            Err(error) if is_unsupported_flag(error) => self.replace_in_two_steps(),
            result => Ok(result?),
        })
    }

    fn replace_in_two_steps(&self) -> io::Result<()> {
        let old = self.scratch.path().join("old");
        fs::rename(&self.target, &old)?;
        if let Err(error) = fs::rename(&self.draft, &self.target) {
            fs::rename(&old, &self.target)?;
            return Err(error);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if self.files.len() > MAX_FILES_SYNCED_SINGLY {
            return Ok(syncfs(&self.handle)?);
        }
        let mut folders = BTreeSet::new();
        for file in &self.files {
            File::open(file)?.sync_all()?;
            folders.extend(file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.draft)));
        }
        for folder in folders {
            sync_folder(folder)?;
        }
        Ok(())
    }
}
