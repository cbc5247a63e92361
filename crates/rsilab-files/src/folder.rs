//! A folder that is filled under a hidden name, and then renamed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with, syncfs};

use crate::paths::{lacks_flag, publish, sync_folder};
use crate::scratch::in_use;
use crate::{Scratch, resolve};

/// Beyond this many files, syncing the whole file system once is faster than syncing each.
const MOST_SYNCED_SINGLY: usize = 256;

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
        let _kept = in_use();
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

    /// Fails if anything but an empty folder has the name.
    pub fn publish(self) -> io::Result<()> {
        self.sync()?;
        let _kept = in_use();
        publish(&self.target, || fs::rename(&self.draft, &self.target))
    }

    /// Takes the place of the folder that has the name, and removes that with all that it holds.
    pub fn replace(self) -> io::Result<()> {
        self.sync()?;
        let _kept = in_use();
        publish(&self.target, || match renameat_with(CWD, &self.draft, CWD, &self.target, RenameFlags::EXCHANGE) {
            Err(error) if lacks_flag(error) => self.replace_in_two_steps(),
            result => Ok(result?),
        })
    }

    fn replace_in_two_steps(&self) -> io::Result<()> {
        let old = self.scratch.path().join("old");
        fs::rename(&self.target, &old)?;
        fs::rename(&self.draft, &self.target).or_else(|error| fs::rename(&old, &self.target).and(Err(error)))
    }

    fn sync(&self) -> io::Result<()> {
        if self.files.len() > MOST_SYNCED_SINGLY {
            return Ok(syncfs(&self.handle)?);
        }
        let mut folders = BTreeSet::new();
        for file in &self.files {
            File::open(file)?.sync_all()?;
            folders.extend(file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.draft)));
        }
        folders.into_iter().try_for_each(sync_folder)
    }
}
