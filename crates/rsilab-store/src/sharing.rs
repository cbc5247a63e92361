//! Files and folders that a team shares.
//!
//! Invariant: whoever may write a folder may write what is made in it here, whatever the umask, and nobody else may.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};

const OWNER_WRITES: u32 = 0o200;
const GROUP_WRITES: u32 = 0o020;
const ALL_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;
const SET_GROUP: u32 = 0o2000;

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Whether the path exists and belongs to this user.
pub fn is_own(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.uid() == user_id())
}

/// Fails on a read-only mount too.
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS)?)
}

/// Makes the folder, and those above it, where they are missing.
pub fn make_shared_folder(path: &Path) -> io::Result<()> {
    make_folders(path, |_| true)
}

/// As [`make_shared_folder`], but a place like `/tmp` is open to everybody without being a team's.
pub(crate) fn make_home_folder(path: &Path) -> io::Result<()> {
    make_folders(path, |holder| holder.mode() & (STICKY | ALL_WRITE) != STICKY | ALL_WRITE)
}

fn make_folders(path: &Path, is_shared: fn(&Metadata) -> bool) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let holder = holder_of(path)?;
    make_folders(&holder, is_shared)?;
    match DirBuilder::new().mode(0o755).create(path) {
        Ok(()) if is_shared(&fs::metadata(&holder)?) => share(path),
        Err(cause) if !path.is_dir() => return Err(cause),
        _ => {}
    }
    Ok(())
}

/// Makes an empty file if there is none. It appears with its final mode, so that a second user is never turned away.
pub(crate) fn make_shared_file(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let holder = holder_of(path)?;
    let readers = fs::metadata(&holder)?.mode() & 0o044;
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o600 | readers)).tempfile_in(holder)?;
    share(draft.path());
    match draft.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
        _ => Ok(()),
    }
}

/// Opens a file or folder of this user's to those who may write the folder that holds it.
pub(crate) fn share(path: &Path) {
    // Some file systems have no modes. Where this fails, the user who is turned away gets the error and its cure.
    let _ = widen(path);
}

fn widen(path: &Path) -> io::Result<()> {
    let holder = fs::metadata(holder_of(path)?)?;
    // A link may lead to something that was never meant for the team.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let found = file.metadata()?;
    if found.uid() != user_id() || found.mode() & OWNER_WRITES == 0 {
        return Ok(());
    }
    let joins_group = || found.gid() == holder.gid() || fchown(&file, None, Some(holder.gid())).is_ok();
    let writers = if holder.mode() & ALL_WRITE != 0 {
        0o077
    } else if holder.mode() & GROUP_WRITES != 0 && joins_group() {
        0o070
    } else {
        return Ok(());
    };
    let added = if found.is_dir() { writers | (holder.mode() & (STICKY | SET_GROUP)) } else { writers & 0o666 };
    if found.mode() & added == added {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(found.mode() | added))
}

fn holder_of(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(path.parent().unwrap_or(&path).to_owned())
}
