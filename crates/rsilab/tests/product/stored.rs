//! Looking inside a study or a bundle, whose files are compressed.

use rsilab_store::{BundleWriter, Layout, open_evidence};

use crate::lab::{Lab, files_under};

impl Lab {
    /// All that a study or bundle holds, decompressed, and its files as they are: where a secret must not be.
    pub fn stored_text(&self, name: &str) -> String {
        let evidence = open_evidence(&self.path(name)).unwrap();
        let mut pieces: Vec<Vec<u8>> = evidence.events().unwrap().map(|event| event.unwrap().json).collect();
        pieces.extend(evidence.artifact_ids().unwrap().map(|id| evidence.artifact(id.unwrap()).unwrap()));
        let files = files_under(&self.path(name)).into_iter();
        pieces.extend(files.filter(|(name, _)| name != "evaluator-errors.log").map(|(_, bytes)| bytes));
        String::from_utf8_lossy(&pieces.concat()).into_owned()
    }

    /// Rewrites a bundle in another layout. In the plain one, its events and artifacts can be edited as text.
    pub fn repack(&self, bundle: &str, layout: Layout) {
        let evidence = open_evidence(&self.path(bundle)).unwrap();
        let mut writer = BundleWriter::new(&self.path(bundle), layout).unwrap();
        writer.copy(&*evidence, evidence.root().unwrap().unwrap(), None).unwrap();
        writer.replace().unwrap();
    }
}
