//! The path that a command was asked to write, and whether it may.
//!
//! Invariant: without `--force`, only rsilab's own unchanged output is replaced. The command's input, the ledger and
//! the keys are never written to.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rsilab_files::{DraftFile, resolve};
use rsilab_report::AuditedStudy;
use rsilab_store::{Bundle, BundleWriter, Database, Layout};

use crate::authorship;
use crate::environment::home;

/// How the names of rsilab's own files in `$RSILAB_HOME` start.
const KEPT_IN_HOME: [&str; 5] = ["exposure", "key-", "agent.key", "access-", authorship::FOLDER];

pub struct Destination {
    /// As the user gave it, for messages.
    given: PathBuf,
    path: PathBuf,
    force: bool,
}

impl Destination {
    /// `input` is the folder that the command reads.
    pub fn new(given: &Path, input: Option<&Path>, force: bool) -> Result<Self> {
        let path = resolve(given).with_context(|| format!("cannot write to {:?}; give a path", given.display()))?;
        let destination = Self { given: given.to_owned(), path, force };
        if let Some(input) = input {
            ensure!(
                !destination.overlaps(input),
                "{} would be written into or over {}, which this command reads; choose a path outside it",
                given.display(),
                input.display()
            );
        }
        ensure!(
            !destination.overlaps_home(),
            "{} is where rsilab keeps its ledger or its keys; choose another path",
            given.display()
        );
        Ok(destination)
    }

    /// Compares files and not names, which links and mounts can multiply.
    fn overlaps(&self, protected: &Path) -> bool {
        let protected_files = files_under(protected);
        let is_inside = self.path.ancestors().filter_map(identity).any(|file| protected_files.contains(&file));
        let is_above = identity(&self.path).is_some_and(|own| {
            resolve(protected).is_ok_and(|protected| protected.ancestors().any(|folder| identity(folder) == Some(own)))
        });
        is_inside || is_above
    }

    fn overlaps_home(&self) -> bool {
        let Ok(folder) = home().and_then(|home| Ok(resolve(&home.folder)?)) else { return false };
        let is_kept = |path: &Path| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            KEPT_IN_HOME.iter().any(|start| name.starts_with(start.as_bytes()))
        };
        // The ledger and the keys may not have been made yet.
        let takes_a_name = self.path.ancestors().any(|path| path.parent() == Some(&folder) && is_kept(path));
        let mut entries = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        self.path == folder || takes_a_name || entries.any(|entry| is_kept(&entry) && self.overlaps(&entry))
    }

    pub fn write_file<T>(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
        let whole = || {
            let names_folder = self.path.is_dir() || self.given.as_os_str().as_encoded_bytes().ends_with(b"/");
            ensure!(
                !names_folder && !self.path.ends_with(Database::FILE),
                "this is a folder or a study; give a file's name"
            );
            ensure!(self.path.is_file() || !self.path.exists(), "this is not a plain file; give a file's name");
            let draft = DraftFile::new(&self.path)?;
            let mut out = BufWriter::new(draft.file());
            let result = write(&mut out)?;
            out.into_inner().map_err(|failure| failure.into_error())?;
            self.publish_file(draft)?;
            Ok(result)
        };
        whole().with_context(|| self.given.display().to_string())
    }

    fn publish_file(&self, draft: DraftFile) -> Result<()> {
        let digest = authorship::digest(draft.file())?;
        let is_taken = self.path.symlink_metadata().is_ok();
        if is_taken && !self.force {
            // Where the bytes are the same nothing can be lost, whoever wrote them.
            let may_replace = File::open(&self.path).is_ok_and(|old| {
                authorship::digest(&old)
                    .is_ok_and(|found| found == digest || authorship::is_marked(&old, &self.path, found))
            });
            ensure!(
                may_replace,
                "this file exists, and rsilab did not write it or it has changed since; choose another path, or add \
                 --force to replace it"
            );
        }
        authorship::mark(draft.file(), &self.path, digest);
        Ok(if is_taken { draft.replace() } else { draft.publish() }?)
    }

    pub fn write_bundle<T>(&self, layout: Layout, write: impl FnOnce(&mut BundleWriter) -> Result<T>) -> Result<T> {
        let is_free = fs::read_dir(&self.path).map_or(!self.path.exists(), |mut entries| entries.next().is_none());
        ensure!(
            is_free || Bundle::is_alone_in(&self.path),
            "{} already exists, and is not a folder with only a bundle in it; choose another path, or remove it first",
            self.given.display()
        );
        let mut writer = BundleWriter::new(&self.given, layout)?;
        let result = write(&mut writer)?;
        if is_free {
            writer.publish()?;
        } else {
            ensure!(
                self.force || self.is_superseded_by(&writer.written()?),
                "{} already exists, and was changed or holds evidence that this export lacks; choose another path, or \
                 add --force to replace it",
                self.given.display()
            );
            writer.replace()?;
        }
        Ok(result)
    }

    /// A bundle's seal shows whether it was changed.
    fn is_superseded_by(&self, new: &Bundle) -> bool {
        Bundle::open(&self.path).is_ok_and(|old| {
            AuditedStudy::of(&old).is_ok_and(|study| !study.is_damaged()) && new.extends(&old).unwrap_or(false)
        })
    }
}

type Identity = (u64, u64);

fn identity(path: &Path) -> Option<Identity> {
    path.metadata().ok().as_ref().map(identity_of)
}

fn identity_of(found: &Metadata) -> Identity {
    (found.dev(), found.ino())
}

/// The path itself and all that is in it. A link counts as what it leads to, and is not entered.
fn files_under(top: &Path) -> HashSet<Identity> {
    let mut files = HashSet::from_iter(identity(top));
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_new = identity(&entry.path()).is_some_and(|file| files.insert(file));
            if is_new && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
    files
}
