//! Where a path leads, and giving a finished draft its name.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// The absolute path with `..` and links resolved. Unlike `canonicalize`, it takes a path that does not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// Drafts go here, so that missing folders are made only once there is something to put in them.
pub(crate) fn existing_parent(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(path)
}

/// Makes the folders above `path`, runs `give_name`, and syncs the new names.
pub(crate) fn publish(path: &Path, give_name: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let existing = existing_parent(path);
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    give_name()?;
    for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(existing)) {
        sync_folder(folder)?;
    }
    Ok(())
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a folder, and some folders may be written to but not read.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) => Ok(()),
        result => result,
    }
}

/// Whether a rename failed only because the file system lacks its flag, as NFS does.
pub(crate) fn is_unsupported_flag(error: Errno) -> bool {
    matches!(error, Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP)
}

pub(crate) fn rename_without_replacing(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(error) if is_unsupported_flag(error) => {}
        result => return Ok(result?),
    }
    match fs::hard_link(from, to) {
        // The file system has no hard links either.
        Err(_) if to.symlink_metadata().is_err() => fs::rename(from, to),
        result => result,
    }
}
