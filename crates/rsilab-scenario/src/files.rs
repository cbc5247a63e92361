//! Reading files within a size limit, and within a scenario's folder.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use crate::words::quoted;
use crate::{Error, bounds};

pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>, Error> {
    let refuse = |cause: String| Error::unreadable(path.display(), cause);
    let failed = |error: std::io::Error| refuse(format!("cannot read the file: {error}. Check the path."));
    let metadata = fs::metadata(path).map_err(failed)?;
    if !metadata.is_file() {
        return Err(refuse("this is not an ordinary file. Give the path of a file.".into()));
    }
    if metadata.len() > most_bytes {
        let limit = most_bytes / bounds::MEGABYTE;
        return Err(refuse(format!("the file is larger than {limit} MB, the limit for its kind. Use a smaller one.")));
    }
    fs::read(path).map_err(failed)
}

/// UTF-8, or whatever a byte-order mark announces.
pub fn decode<'a>(path: &Path, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().map_or(0, |before| before.matches('\n').count()) + 1;
        let place = format!("{}:{line}", path.display());
        return Err(Error::unreadable(place, "this is not UTF-8 text. Save the file again as UTF-8."));
    }
    Ok(text)
}

pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, Error> {
    Ok(decode(path, &read(path, most_bytes)?)?.into_owned())
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The one spelling of a relative path, or `None` if it is absolute or climbs.
pub fn normal_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
    let leaves = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":") || parts.contains(&"..");
    (!leaves && !parts.is_empty()).then(|| parts.join("/"))
}

/// Where a path that a scenario names leads. A package may come from a stranger, so links cannot leave either.
pub fn inside(folder: &Path, path: &str, place: &str) -> Result<PathBuf, Error> {
    let refuse = |cause: &str| Error::new(place, format!("{} {cause}", quoted(path)));
    let leaves = || refuse("leaves the scenario's folder. Copy the file into the folder and give its relative path.");
    let joined = folder.join(normal_path(path).ok_or_else(leaves)?);
    match (joined.canonicalize(), folder.join(".").canonicalize()) {
        (Ok(target), Ok(root)) if target.starts_with(&root) => Ok(joined),
        (Ok(_), Ok(_)) => Err(leaves()),
        (Err(error), _) | (_, Err(error)) => {
            Err(refuse(&format!("cannot be read: {error}. Paths are relative to the scenario's folder.")))
        }
    }
}
