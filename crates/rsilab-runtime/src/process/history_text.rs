//! A history as a process is sent it. Each entry is converted once, however many runs see it.

use std::collections::HashMap;

use rsilab_record::{ContentId, Entry, History};
use serde_json::Value;
use serde_json::value::to_raw_value;

#[derive(Default)]
pub struct HistoryText {
    /// The entries of the last history, by their ids.
    converted: HashMap<ContentId, Entry>,
}

impl HistoryText {
    /// With sorted keys and on one line, whoever wrote them.
    pub fn entries(&mut self, history: &History) -> serde_json::Result<Vec<Entry>> {
        let earlier = std::mem::take(&mut self.converted);
        let convert = |(id, entry): (ContentId, &Entry)| {
            let converted = match earlier.get(&id) {
                Some(known) => known.clone(),
                None => to_raw_value(&serde_json::from_str::<Value>(entry.get())?)?.into(),
            };
            self.converted.insert(id, converted.clone());
            Ok(converted)
        };
        history.after(0).into_iter().map(convert).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn each_history_is_sent_as_itself_with_sorted_keys() {
        let mut text = HistoryText::default();
        for (entries, expected) in [
            (&["{\"b\": 1.50,\n \"a\": 2}", "7"][..], r#"[{"a":2,"b":1.50},7]"#),
            (&["7", "8", "7"], "[7,8,7]"),
            (&[], "[]"),
        ] {
            let entries = entries.iter().map(|entry| RawValue::from_string((*entry).to_owned()).unwrap().into());
            let sent = text.entries(&History::default().extended(entries)).unwrap();
            assert_eq!(serde_json::to_string(&sent).unwrap(), expected);
        }
    }
}
