//! A task kind's data as a scenario declares it, before it is split.
//!
//! Invariant: a source holds both sides of the split. Only what [`Source::side`] gives may reach a study.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rsilab_input::document::Node;
use rsilab_input::table::TableSource;
use rsilab_input::{Error, files};
use rsilab_record::ContentId;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Dataset, leakage};

/// A kind's section of `source_manifest`.
pub struct Declaration<'a> {
    /// The scenario's.
    pub folder: &'a Path,
    /// As it is written, for the places of faults.
    pub node: &'a Node,
    /// As it conforms to the schema.
    pub value: &'a Value,
}

pub struct Source {
    pub dataset: Dataset,
    /// The id of the file that holds the data, if one does.
    pub data_file: Option<ContentId>,
    /// The real path of each file that no system may start with, and the rest of a message that begins with its name.
    pub private_files: BTreeMap<PathBuf, &'static str>,
    /// What the data holds, as sentences.
    pub summary: Vec<String>,
    /// What was read, but may not be what the user meant.
    pub warnings: Vec<String>,
    /// How many outcomes are not measurements, but numbers that the scenario gives to a text such as `<1`.
    pub censored_cells: u64,
    /// Why the data is a single case, if the user may not expect that.
    pub why_one_case: Option<&'static str>,
    /// Those of a published test split, before any merging.
    pub final_families: Option<BTreeSet<String>>,
    /// Each family that was merged into another, and the name that it now goes by.
    merged: BTreeMap<String, String>,
}

impl Declaration<'_> {
    pub(crate) fn section<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self.value).map_err(|cause| Error::new(&self.node.place, format!("{cause}. Correct the value.")))
    }

    pub(crate) fn table_path(&self, table: &TableSource) -> Result<PathBuf, Error> {
        files::inside(self.folder, &table.file, &self.node.place_of("file"))
    }
}

impl Source {
    pub const IS_THE_DATA: &str = "is the data, so the system would see final outcomes. Remove it.";

    pub fn new(dataset: Dataset, summary: Vec<String>) -> Self {
        // A plan lists cases by id, and a judge finds them by position.
        assert!(dataset.cases().is_sorted_by_key(|case| &case.id), "a task kind must sort its cases by id");
        Self {
            dataset,
            data_file: None,
            private_files: BTreeMap::new(),
            summary,
            warnings: Vec::new(),
            censored_cells: 0,
            why_one_case: None,
            final_families: None,
            merged: BTreeMap::new(),
        }
    }

    /// Notes the file that the data was read from.
    pub(crate) fn set_data_file(&mut self, path: &Path, id: ContentId) {
        self.data_file = Some(id);
        if let Ok(real) = path.canonicalize() {
            self.private_files.insert(real, Self::IS_THE_DATA);
        }
    }

    pub fn families(&self) -> BTreeSet<String> {
        self.dataset.cases().into_iter().map(|case| case.family.clone()).collect()
    }

    /// The name that a family goes by after merging.
    pub fn family<'a>(&'a self, name: &'a str) -> &'a str {
        self.merged.get(name).map_or(name, String::as_str)
    }

    /// Makes one family of each list, under its first name. Lists that overlap become one.
    pub fn merge(&mut self, lists: &[Vec<String>]) {
        let links = lists.iter().flat_map(|list| list.iter().map(|name| (list[0].as_str(), name.as_str())));
        for names in leakage::components(links) {
            self.merged.extend(names[1..].iter().map(|name| (name.to_string(), names[0].to_owned())));
        }
        if !self.merged.is_empty() {
            self.dataset = self.dataset.with_families_renamed(&self.merged);
        }
    }

    /// The data of some families, without a trace of the others.
    pub fn side(&self, families: &BTreeSet<String>) -> Dataset {
        self.dataset.only(&|case| families.contains(&case.family))
    }
}
