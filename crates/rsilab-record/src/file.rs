//! One file: its bytes, and whether it may be executed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error as _;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ContentId;

/// Files by relative path.
pub type Tree = BTreeMap<String, File>;

/// Text by relative path.
pub type Files = BTreeMap<String, String>;

/// Cheap to clone. In JSON it is its text, or else an object with `text` or `base64`, and `executable`.
#[derive(Clone, Debug)]
pub struct File {
    blob: Arc<Blob>,
    pub is_executable: bool,
}

#[derive(Debug)]
struct Blob {
    contents: Contents,
    id: OnceLock<ContentId>,
}

#[derive(Debug)]
enum Contents {
    Text(String),
    Binary(Vec<u8>),
}

impl File {
    /// It is text if it is UTF-8 without a NUL.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let contents = match String::from_utf8(bytes.into()) {
            Ok(text) if !text.contains('\0') => Contents::Text(text),
            Ok(text) => Contents::Binary(text.into_bytes()),
            Err(not_text) => Contents::Binary(not_text.into_bytes()),
        };
        Self { blob: Arc::new(Blob { contents, id: OnceLock::new() }), is_executable: false }
    }

    pub fn executable(self, is_executable: bool) -> Self {
        Self { is_executable, ..self }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.blob.contents {
            Contents::Text(text) => Some(text),
            Contents::Binary(_) => None,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.blob.contents {
            Contents::Text(text) => text.as_bytes(),
            Contents::Binary(bytes) => bytes,
        }
    }

    /// The id of its bytes.
    pub fn id(&self) -> ContentId {
        *self.blob.id.get_or_init(|| ContentId::of(self.bytes()))
    }

    /// Its text, if that says everything about it.
    pub(crate) fn plain_text(&self) -> Option<&str> {
        self.text().filter(|_| !self.is_executable)
    }
}

/// Whether a path names a file inside a tree, in one spelling.
pub fn is_inside(path: &str) -> bool {
    path.len() <= 255
        && !path.chars().any(|character| character.is_control() || character == '\\')
        && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// What turns `old` into `new`: each file that differs, and `None` for each that is gone.
pub fn changed_files(old: &Tree, new: &Tree) -> BTreeMap<String, Option<File>> {
    let changed = new.iter().filter(|(path, file)| old.get(*path) != Some(file));
    let removed = old.keys().filter(|path| !new.contains_key(*path));
    let changed = changed.map(|(path, file)| (path.clone(), Some(file.clone())));
    changed.chain(removed.map(|path| (path.clone(), None))).collect()
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        let has_same_bytes = Arc::ptr_eq(&self.blob, &other.blob) || self.bytes() == other.bytes();
        has_same_bytes && self.is_executable == other.is_executable
    }
}

impl Serialize for File {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = self.plain_text() {
            return serializer.serialize_str(text);
        }
        let mut fields = serializer.serialize_map(Some(2))?;
        match self.text() {
            Some(text) => fields.serialize_entry("text", text)?,
            None => fields.serialize_entry("base64", &BASE64_STANDARD.encode(self.bytes()))?,
        }
        fields.serialize_entry("executable", &self.is_executable)?;
        fields.end()
    }
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "a file is its text, or a dict with `text` or `base64`, and perhaps `executable`"
        )]
        enum Written {
            Plain(String),
            Described(Described),
        }

        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Described {
            text: Option<String>,
            base64: Option<String>,
            /// In hex, as format 1 has a task's binary files.
            bytes: Option<String>,
            #[serde(default)]
            executable: bool,
        }

        let described = match Written::deserialize(deserializer)? {
            Written::Plain(text) => return Ok(Self::new(text)),
            Written::Described(described) => described,
        };
        let bytes = match (described.text, described.base64, described.bytes) {
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(encoded), None) => {
                BASE64_STANDARD.decode(encoded).map_err(|cause| D::Error::custom(format!("bad base64: {cause}")))?
            }
            (None, None, Some(encoded)) => hex::decode(encoded).map_err(D::Error::custom)?,
            _ => return Err(D::Error::custom("a file has either `text` or `base64`")),
        };
        Ok(Self::new(bytes).executable(described.executable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_file_has_one_spelling_and_reads_back() {
        for (file, json) in [
            (File::new("a\n"), r#""a\n""#),
            (File::new("a").executable(true), r#"{"text":"a","executable":true}"#),
            (File::new([0xff, 0]), r#"{"base64":"/wA=","executable":false}"#),
            (File::new("a\0"), r#"{"base64":"YQA=","executable":false}"#),
        ] {
            assert_eq!(serde_json::to_string(&file).unwrap(), json);
            assert_eq!(serde_json::from_str::<File>(json).unwrap(), file);
        }
        for json in ["3", "{}", r#"{"text":"a","base64":"YQ=="}"#, r#"{"base64":"!"}"#, r#"{"text":"a","mode":7}"#] {
            assert!(serde_json::from_str::<File>(json).is_err(), "{json}");
        }
    }

    #[test]
    fn paths_stay_inside() {
        assert!(is_inside("lib/a.star"));
        for path in ["", "/etc/a", "../a", "a/../b", "a//b", "a\\b", "a\nb"] {
            assert!(!is_inside(path), "{path:?}");
        }
    }
}
