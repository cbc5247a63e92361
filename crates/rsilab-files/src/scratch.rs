//! A hidden folder that is removed when this process ends, even if it is killed.
//!
//! A killed process cannot clear up, so a shell waits for its end and removes the folder. If the shell is lost too, as
//! in a power cut, the next draft for the same path removes it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rsilab_record::ContentId;

use crate::paths::existing_parent;

/// `read` returns when the pipe from this process closes.
const REMOVE_AT_END: &str = r#"trap '' HUP INT TERM; read -r line; command -p rm -rf -- "$1""#;

/// The scratch folders that exist. Holding the lock keeps them from being removed.
static SCRATCH_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct Scratch {
    path: PathBuf,
    remover: Option<Child>,
    /// Locked, which tells other processes that the folder is not abandoned.
    handle: Option<File>,
}

/// Removes every scratch folder. Any further use of one blocks, so the process must exit next.
pub fn remove_scratch_before_exit() {
    let folders = lock_scratch_folders();
    for folder in folders.iter() {
        // The shell tries again once this process has gone.
        let _ = fs::remove_dir_all(folder);
    }
    std::mem::forget(folders);
}

pub(crate) fn lock_scratch_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    SCRATCH_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scratch {
    /// In the system's folder for temporary files.
    pub fn temporary() -> io::Result<Self> {
        Self::create(&std::path::absolute(std::env::temp_dir())?, "rsilab-scratch-")
    }

    /// On the file system of `target`, so that what it holds can be renamed to that.
    pub(crate) fn beside(target: &Path) -> io::Result<Self> {
        let parent = existing_parent(target);
        let prefix = format!(".rsilab-draft-{}-", ContentId::of(target.as_os_str().as_encoded_bytes()).short());
        let scratch = Self::create(parent, &prefix)?;
        scratch.remove_abandoned(parent, &prefix);
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        let random = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
        let path = parent.join(format!("{prefix}{random:016x}"));
        let mut scratch = Self { remover: start_remover(&path).ok(), path, handle: None };
        {
            let mut folders = lock_scratch_folders();
            DirBuilder::new().mode(0o700).create(&scratch.path)?;
            folders.push(scratch.path.clone());
        }
        // Some file systems have no locks.
        scratch.handle = File::open(&scratch.path).ok().filter(|handle| handle.try_lock().is_ok());
        Ok(scratch)
    }

    fn remove_abandoned(&self, parent: &Path, prefix: &str) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let is_draft = entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
                && entry.file_type().is_ok_and(|kind| kind.is_dir());
            if !is_draft || entry.path() == self.path || is_locked(&entry.path()) {
                continue;
            }
            // Moved first: a writer whose lock cannot be seen from here then fails, and does not publish half a draft.
            let moved = self.path.join(entry.file_name());
            let _ = fs::rename(entry.path(), &moved).and_then(|()| fs::remove_dir_all(&moved));
        }
    }
}

fn is_locked(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|handle| matches!(handle.try_lock(), Err(TryLockError::WouldBlock)))
}

/// The shell gets its own process group, so that Ctrl-C does not reach it.
fn start_remover(folder: &Path) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", REMOVE_AT_END, "sh"])
        .arg(folder)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = lock_scratch_folders();
        let _ = fs::remove_dir_all(&self.path);
        folders.retain(|folder| *folder != self.path);
        if let Some(mut remover) = self.remover.take() {
            // `wait` closes the pipe first.
            let _ = remover.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_removes_the_folder_when_the_pipe_closes() {
        let parent = tempfile::tempdir().unwrap();
        let mut scratch = Scratch::beside(&parent.path().join("out")).unwrap();
        fs::write(scratch.path().join("file"), "text").unwrap();
        scratch.remover.take().unwrap().wait().unwrap();
        assert!(!scratch.path().exists());
    }

    #[test]
    fn the_next_draft_removes_an_abandoned_one_and_spares_one_in_use() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("out");
        let in_use = Scratch::beside(&target).unwrap();
        let abandoned = PathBuf::from(format!("{}0", in_use.path().display()));
        fs::create_dir(&abandoned).unwrap();
        let _next = Scratch::beside(&target).unwrap();
        assert!(in_use.path().exists());
        assert!(!abandoned.exists());
    }
}
