//! Reading files within a size limit, and within a scenario's folder.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rsilab_record::File;

use crate::wording::quoted;
use crate::{Error, bounds};

pub fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Error> {
    size(path, max_bytes)?;
    fs::read(path).map_err(|cause| failed(path, &cause))
}

/// No more than its first `bytes`.
pub(crate) fn read_start(path: &Path, bytes: u64) -> Result<Vec<u8>, Error> {
    let mut start = Vec::with_capacity(bytes as usize);
    let read = fs::File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut start));
    read.map(|_| start).map_err(|cause| failed(path, &cause))
}

fn failed(path: &Path, cause: &io::Error) -> Error {
    let hint = if cause.kind() == io::ErrorKind::OutOfMemory { "Use a smaller one" } else { "Check the path" };
    Error::unreadable(path.display(), format!("cannot read the file: {cause}. {hint}."))
}

/// Refuses what [`read`] would, and reads nothing.
pub fn size(path: &Path, max_bytes: u64) -> Result<u64, Error> {
    let refuse = |cause: String| Error::unreadable(path.display(), cause);
    let metadata = fs::metadata(path).map_err(|cause| failed(path, &cause))?;
    if !metadata.is_file() {
        return Err(refuse("this is not an ordinary file. Give the path of a file.".into()));
    }
    if metadata.len() > max_bytes {
        let limit = max_bytes / bounds::MEGABYTE;
        return Err(refuse(format!("the file is larger than {limit} MB, the limit for its kind. Use a smaller one.")));
    }
    Ok(metadata.len())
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

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Error> {
    Ok(decode(path, &read(path, max_bytes)?)?.into_owned())
}

/// The file's bytes, and whether its owner may execute it.
pub fn read_file(path: &Path, max_bytes: u64) -> Result<File, Error> {
    Ok(File::new(read(path, max_bytes)?).executable(is_executable(path)))
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[rustfmt::skip]
pub const CODE_EXTENSIONS: &[&str] = &[
    "py", "sh", "c", "h", "cc", "cpp", "hpp", "cu", "rs", "go", "mod", "jl", "r", "f", "f90", "java", "js", "ts", "v", "sv", "wl",
];

pub fn is_code(path: &str) -> bool {
    CODE_EXTENSIONS.contains(&extension(path.as_ref()).as_str())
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
        (Err(error), _) | (_, Err(error)) => Err(refuse(&format!(
            "cannot be read: {error}. Paths are relative to the folder of the file that names them."
        ))),
    }
}

/// The files that a path in a scenario stands for: itself, or what a folder holds. Each comes with its normal path.
pub fn expand(folder: &Path, path: &str, place: &str) -> Result<Vec<(String, PathBuf)>, Error> {
    let found = inside(folder, path, place)?;
    let name = normal_path(path).unwrap_or_default();
    if !found.is_dir() {
        return Ok(vec![(name, found)]);
    }
    let names = listing(&found, &|_| true)?;
    if names.is_empty() {
        return Err(Error::new(place, format!("the folder {} holds no file. Fill it or remove it.", quoted(path))));
    }
    let file = |inner: String| {
        let name = format!("{name}/{inner}");
        inside(folder, &name, place).map(|found| (name, found))
    };
    names.into_iter().map(file).collect()
}

/// The names in one folder, in order, without dot files and Python's caches.
pub fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let failed =
        |error| Error::unreadable(folder.display(), format!("cannot read the folder: {error}. Check the path."));
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        names.push(entry.map_err(failed)?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.') && name != "__pycache__");
    names.sort();
    Ok(names)
}

/// The relative paths under a folder, in order. A link to a folder, or one that is not to be entered, is one path.
pub fn listing(folder: &Path, enter: &dyn Fn(&Path) -> bool) -> Result<Vec<String>, Error> {
    let mut paths = Vec::new();
    let mut open = vec![String::new()];
    while let Some(prefix) = open.pop() {
        for name in names_in(&folder.join(&prefix))? {
            let path = folder.join(&prefix).join(&name);
            if path.is_dir() && !path.is_symlink() && enter(&path) {
                open.push(format!("{prefix}{name}/"));
            } else {
                paths.push(format!("{prefix}{name}"));
            }
        }
        if paths.len() > bounds::FILES {
            let cause = format!("the folder holds over {} files. Keep only those that are needed.", bounds::FILES);
            return Err(Error::new(folder.display(), cause));
        }
    }
    paths.sort();
    Ok(paths)
}

/// A path that still leads to the same place from another folder. Links stay, or a virtual environment would be lost.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// Where an interpreter or a virtual environment lies. A bare name that is not in the folder is left for `PATH`.
pub fn interpreter(folder: &Path, path: &Path) -> PathBuf {
    let joined = folder.join(path);
    if path.components().count() == 1 && !joined.exists() { path.into() } else { absolute(&joined) }
}

pub fn same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
