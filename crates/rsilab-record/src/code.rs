//! A program or an improver: a tree of files, named by its content.
//!
//! The stored form is a manifest, a JSON object by path, whose id is the code's id. Each file is an artifact of its own,
//! so an edit stores only what changed. Small code has its plain text in the manifest, which saves an artifact.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Artifact, ContentId, File, Files, Tree, changed_files};

/// Code up to this size is small. It decides ids, so it is part of the format.
const MAX_INLINE_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct Code {
    pub id: ContentId,
    pub files: Arc<Tree>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum ManifestEntry<Text> {
    Inline(Text),
    Stored { blob: ContentId, executable: bool },
}

/// A stored manifest, before the files that it names are read.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Manifest(BTreeMap<String, ManifestEntry<String>>);

/// Code as an improver hands it over. A text file that it leaves out is deleted. A binary file, which `ctx` does not
/// show, stays unless it is named.
pub type CodeEdit = BTreeMap<String, FileEdit>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileEdit {
    /// The file keeps its mode.
    Text(String),
    Replace(File),
    Delete,
}

/// Some code, as its difference from other code that the reader has.
#[derive(Serialize, Deserialize)]
pub struct CodePatch {
    id: ContentId,
    changed: BTreeMap<String, Option<File>>,
}

impl Code {
    pub fn new(files: Tree) -> Self {
        Self { id: ContentId::of(&manifest_bytes(&files)), files: Arc::new(files) }
    }

    pub fn from_texts(texts: Files) -> Self {
        Self::new(texts.into_iter().map(|(path, text)| (path, File::new(text))).collect())
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.files.get(path)?.text()
    }

    /// The text files, by path.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.files.iter().filter_map(|(path, file)| Some((path.as_str(), file.text()?)))
    }

    /// If not, each of its files is an artifact of its own.
    pub fn is_small(&self) -> bool {
        is_small(&self.files)
    }

    pub fn to_texts(&self) -> Files {
        self.texts().map(|(path, text)| (path.to_owned(), text.to_owned())).collect()
    }

    /// The code with these files; itself, without hashing anything, if they are the same.
    pub fn with_files(&self, files: Tree) -> Self {
        if files == *self.files { self.clone() } else { Self::new(files) }
    }

    /// The files that an edit of this code leads to. Those that did not change are shared with it.
    pub fn edited(&self, edit: &CodeEdit) -> Tree {
        let binary = self.files.iter().filter(|(_, file)| file.text().is_none());
        let mut files: Tree = binary.map(|(path, file)| (path.clone(), file.clone())).collect();
        for (path, file_edit) in edit {
            let old = self.files.get(path);
            match (file_edit, old) {
                (FileEdit::Text(text), Some(old)) if old.text() == Some(text) => {
                    files.insert(path.clone(), old.clone())
                }
                (FileEdit::Text(text), _) => {
                    let is_executable = old.is_some_and(|old| old.is_executable);
                    files.insert(path.clone(), File::new(text.as_str()).executable(is_executable))
                }
                (FileEdit::Replace(file), _) => files.insert(path.clone(), file.clone()),
                (FileEdit::Delete, _) => files.remove(path),
            };
        }
        files
    }

    /// What has to be stored for this code, given that `stored` is there already.
    pub fn artifacts(&self, stored: Option<&Self>) -> Vec<Artifact> {
        let is_small = is_small(&self.files);
        let stored_is_small = stored.is_some_and(|stored| self::is_small(&stored.files));
        let mut artifacts = Vec::new();
        for (path, file) in self.files.iter().filter(|(_, file)| !is_inline(file, is_small)) {
            let old = stored.and_then(|stored| stored.files.get(path));
            let old_id = old.filter(|old| !is_inline(old, stored_is_small)).map(File::id);
            if old_id != Some(file.id()) {
                artifacts.push(Artifact { id: file.id(), bytes: file.bytes().to_vec(), similar_to: old_id });
            }
        }
        let similar_to = stored.map(|stored| stored.id);
        artifacts.push(Artifact { id: self.id, bytes: manifest_bytes(&self.files), similar_to });
        artifacts
    }

    pub fn patch_from(&self, old: &Self) -> CodePatch {
        let changed = if old.id == self.id { BTreeMap::new() } else { changed_files(&old.files, &self.files) };
        CodePatch { id: self.id, changed }
    }

    pub fn patched(&self, patch: CodePatch) -> Self {
        let mut files = self.files.clone();
        for (path, file) in patch.changed {
            match file {
                Some(file) => Arc::make_mut(&mut files).insert(path, file),
                None => Arc::make_mut(&mut files).remove(&path),
            };
        }
        Self { id: patch.id, files }
    }
}

impl Default for Code {
    fn default() -> Self {
        Self::new(Tree::new())
    }
}

impl Manifest {
    /// The artifacts that hold its files.
    pub fn blobs(&self) -> impl Iterator<Item = ContentId> {
        self.0.values().filter_map(|entry| match entry {
            ManifestEntry::Inline(_) => None,
            ManifestEntry::Stored { blob, .. } => Some(*blob),
        })
    }

    /// Reads the files of the manifest with this id. One that `known` has under the same path is not read again.
    pub fn into_code<E>(
        self,
        id: ContentId,
        known: Option<&Code>,
        read: impl Fn(ContentId) -> Result<Vec<u8>, E>,
    ) -> Result<Code, E> {
        let mut files = Tree::new();
        for (path, entry) in self.0 {
            let file = match entry {
                ManifestEntry::Inline(text) => File::new(text),
                ManifestEntry::Stored { blob, executable } => {
                    let held = known.and_then(|known| known.files.get(&path)).filter(|held| held.id() == blob);
                    match held {
                        Some(held) => held.clone().executable(executable),
                        None => File::new(read(blob)?).executable(executable),
                    }
                }
            };
            files.insert(path, file);
        }
        Ok(Code { id, files: Arc::new(files) })
    }
}

fn is_small(files: &Tree) -> bool {
    files.values().map(|file| file.bytes().len()).sum::<usize>() <= MAX_INLINE_BYTES
}

fn is_inline(file: &File, code_is_small: bool) -> bool {
    code_is_small && file.plain_text().is_some()
}

fn manifest_bytes(files: &Tree) -> Vec<u8> {
    let is_small = is_small(files);
    let mut entries = BTreeMap::new();
    for (path, file) in files {
        let entry = match file.plain_text() {
            Some(text) if is_small => ManifestEntry::Inline(text),
            _ => ManifestEntry::Stored { blob: file.id(), executable: file.is_executable },
        };
        entries.insert(path, entry);
    }
    serde_json::to_vec(&entries).expect("a manifest holds only strings and truth values")
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn repository() -> Code {
        let mut files: Tree = (0..400).map(|n| (format!("src/{n}.py"), File::new(format!("{n:01000}")))).collect();
        files.insert("weights.bin".into(), File::new([0xff, 0, 1]));
        files.insert("run.sh".into(), File::new("echo 1").executable(true));
        Code::new(files)
    }

    fn as_shown(code: &Code) -> CodeEdit {
        code.texts().map(|(path, text)| (path.to_owned(), FileEdit::Text(text.to_owned()))).collect()
    }

    #[test]
    fn small_text_is_stored_as_a_plain_object() {
        let code = Code::from_texts(Files::from([("a.star".into(), "x = 1\n".into())]));
        let [manifest] = &code.artifacts(None)[..] else { panic!("more than a manifest") };
        assert_eq!((manifest.id, &manifest.bytes[..]), (code.id, &br#"{"a.star":"x = 1\n"}"#[..]));
    }

    #[test]
    fn handing_back_what_was_shown_keeps_binary_files_and_modes() {
        let code = repository();
        assert_eq!(Code::new(code.edited(&as_shown(&code))).id, code.id);

        let mut edit = as_shown(&code);
        edit.insert("run.sh".into(), FileEdit::Text("echo 2".into()));
        edit.insert("weights.bin".into(), FileEdit::Delete);
        edit.remove("src/0.py");
        let files = code.edited(&edit);
        assert_eq!(files["run.sh"], File::new("echo 2").executable(true));
        assert_eq!(files.len(), code.files.len() - 2);
    }

    #[test]
    fn an_edit_stores_the_changed_file_and_reads_back_whole() {
        let old = repository();
        let mut edit = as_shown(&old);
        edit.insert("src/7.py".into(), FileEdit::Text("changed".into()));
        let new = Code::new(old.edited(&edit));
        assert_eq!(new.artifacts(Some(&old)).len(), 2);
        assert_eq!(old.patched(new.patch_from(&old)).files, new.files);

        // Shrinking puts text inline, and growing again must store it as files.
        let small = Code::new(old.files.iter().take(3).map(|(path, file)| (path.clone(), file.clone())).collect());
        for stored in [&old, &small] {
            let artifacts = stored.artifacts(None).into_iter().chain(new.artifacts(Some(stored)));
            let store: HashMap<_, _> = artifacts.map(|artifact| (artifact.id, artifact.bytes)).collect();
            let manifest: Manifest = serde_json::from_slice(&store[&new.id]).unwrap();
            let read = manifest.into_code(new.id, None, |id| store.get(&id).cloned().ok_or(id)).unwrap();
            assert_eq!(read.files, new.files);
        }
    }
}
