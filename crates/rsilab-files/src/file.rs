//! A file that has no name until it is complete.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};

use crate::paths::{existing_parent, publish, rename_without_replacing};
use crate::scratch::lock_scratch_folders;
use crate::{Scratch, resolve};

const DRAFT: &str = "draft";

pub struct DraftFile {
    file: File,
    target: PathBuf,
    /// Holds the draft where the file system has no unnamed files.
    scratch: Option<Scratch>,
}

impl DraftFile {
    pub fn new(target: &Path) -> io::Result<Self> {
        Self::with_mode(target, 0o666)
    }

    /// Readable by its owner alone, from its first moment.
    pub fn private(target: &Path) -> io::Result<Self> {
        Self::with_mode(target, 0o600)
    }

    fn with_mode(target: &Path, mode: u32) -> io::Result<Self> {
        let target = resolve(target)?;
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        match rustix::fs::open(existing_parent(&target), flags, Mode::from_raw_mode(mode)).map(File::from) {
            Ok(file) if path_in_proc(&file).exists() => Ok(Self { file, target, scratch: None }),
            _ => Self::in_scratch(target, mode),
        }
    }

    fn in_scratch(target: PathBuf, mode: u32) -> io::Result<Self> {
        let scratch = Scratch::beside(&target)?;
        let path = scratch.path().join(DRAFT);
        let file = File::options().read(true).write(true).create_new(true).mode(mode).open(path)?;
        Ok(Self { file, target, scratch: Some(scratch) })
    }

    /// Open for reading and writing.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Fails with `AlreadyExists` if the target exists.
    pub fn publish(self) -> io::Result<()> {
        self.file.sync_all()?;
        let _guard = lock_scratch_folders();
        publish(&self.target, || match &self.scratch {
            Some(scratch) => rename_without_replacing(&scratch.path().join(DRAFT), &self.target),
            None => link(&self.file, &self.target),
        })
    }

    /// Replaces the target atomically, if it exists, and keeps its permissions.
    pub fn replace(self) -> io::Result<()> {
        let Ok(old) = self.target.symlink_metadata() else { return self.publish() };
        if old.is_file() && old.permissions() != self.file.metadata()?.permissions() {
            self.file.set_permissions(old.permissions())?;
        }
        self.file.sync_all()?;
        let scratch = match self.scratch {
            Some(scratch) => scratch,
            // Only a rename can replace a file, and it needs a name to start from.
            None => {
                let scratch = Scratch::beside(&self.target)?;
                link(&self.file, &scratch.path().join(DRAFT))?;
                scratch
            }
        };
        let _guard = lock_scratch_folders();
        publish(&self.target, || fs::rename(scratch.path().join(DRAFT), &self.target))
    }
}

/// The only way for an ordinary user to give an unnamed file a name.
fn path_in_proc(file: &File) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

fn link(file: &File, name: &Path) -> io::Result<()> {
    Ok(linkat(CWD, path_in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn with_or_without_unnamed_files_only_the_finished_file_remains() {
        let ways: [fn(&Path) -> io::Result<DraftFile>; 2] =
            [DraftFile::new, |target| DraftFile::in_scratch(target.to_owned(), 0o666)];
        for start in ways {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("new/file");
            let draft = |text: &str| {
                let draft = start(&target).unwrap();
                draft.file().write_all(text.as_bytes()).unwrap();
                draft
            };
            drop(draft("unfinished"));
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

            draft("first").publish().unwrap();
            assert_eq!(draft("second").publish().unwrap_err().kind(), io::ErrorKind::AlreadyExists);
            assert_eq!(fs::read_to_string(&target).unwrap(), "first");

            draft("third").replace().unwrap();
            assert_eq!(fs::read_to_string(&target).unwrap(), "third");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
            assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
        }
    }
}
