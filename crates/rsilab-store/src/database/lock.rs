//! Becoming a study's only writer.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::sqlite::FILE;
use crate::{Error, sharing};

const LOCK_FILE: &str = "study.lock";
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// The kernel releases the lock when the file is closed, however the process ends.
pub(super) fn lock_to_write(folder: &Path, is_local: bool) -> Result<File, Error> {
    require_writable(folder)?;
    // NFS shows other machines the lock on a file, but not the lock on a folder.
    let path = if is_local { folder.to_owned() } else { folder.join(LOCK_FILE) };
    let lock = File::options().read(true).append(!is_local).create(!is_local).open(&path);
    let lock = lock.map_err(Error::io(&path))?;
    wait_for_lock(&lock).map_err(|cause| match cause {
        TryLockError::WouldBlock => Error::Busy(folder.to_owned()),
        TryLockError::Error(cause) => {
            let hint = "put the study on a file system that has locks";
            Error::io(&path)(io::Error::new(cause.kind(), format!("{cause}; {hint}")))
        }
    })?;
    Ok(lock)
}

/// A killed runner's child that has not reached `exec` yet holds the lock for a moment longer.
fn wait_for_lock(file: &File) -> Result<(), TryLockError> {
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(LOCK_WAIT / 100),
            result => return result,
        }
    }
}

/// SQLite would fall back to reading, and leave files of this user's that the owner cannot write.
fn require_writable(folder: &Path) -> Result<(), Error> {
    for path in [folder.to_owned(), folder.join(FILE)].iter().filter(|path| path.exists()) {
        sharing::check_writable(path).map_err(|cause| {
            let hint = "this command writes to the study, so run it as its owner, or on a copy that you can write";
            Error::io(path)(io::Error::new(cause.kind(), format!("{cause}; {hint}")))
        })?;
    }
    Ok(())
}
