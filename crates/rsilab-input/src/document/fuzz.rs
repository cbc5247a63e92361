//! Seeded mutations of true documents.

use rsilab_record::fuzz;

use super::*;

const YAML: [&str; 3] = [
    "id: 007\nbudget: &b {attempts: 4, queries: [1, .5, 'no']}\nother:\n  <<: *b\n  text: |\n    two\n    lines\n",
    "# A list.\n- a: \"\\u00e9\\n\"\n  b: ~\n- - &x x\n  - *x\n---\n? key\n: !!str >-\n  folded\n",
    "a: &a [x, y]\nb: &b [*a, *a]\nc: [*b, *b]\r\n",
];
const JSON: [&str; 3] = [
    "{\n  \"id\": \"é\\u00e9\",\n  \"list\": [1, -2.5e3, null, true, {\"a\": []}]\n}\n",
    "{\"question\": \"a\", \"answer\": 1}\r\n\n{\"question\": \"b\", \"answer\": [2]}\n",
    "[[1, 2], [\"\\ud83d\\ude00\"]] 7",
];

fn read(name: &str, text: &str) -> Option<Vec<Node>> {
    let (mut nodes, mut faults) = (Vec::new(), Error::default());
    let read = each_value(name.as_ref(), text, &mut faults, |node, _| nodes.push(node));
    faults.keep(read);
    let lines = 1..=text.split(['\n', '\r']).count() + 1;
    for fault in &faults.faults {
        let line = fault.place.strip_prefix(name).and_then(|place| place.split(':').nth(1)?.parse().ok());
        assert!(line.is_some_and(|line| lines.contains(&line)) && fault.message.len() < 1000, "{fault}");
    }
    faults.or(nodes).ok()
}

/// Whether the tree holds what `serde_json` reads.
fn agrees(node: &Node, value: &Value) -> bool {
    match (&node.content, value) {
        (Content::Null, Value::Null) => true,
        (Content::Scalar(text), Value::String(other)) => node.is_quoted && text == other,
        (Content::Scalar(text), _) => !node.is_quoted && text.parse::<Value>().is_ok_and(|read| read == *value),
        (Content::List(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| agrees(item, other))
        }
        (Content::Map(entries), Value::Object(others)) => {
            entries.len() == others.len() && entries.iter().all(|entry| agrees(&entry.value, &value[&entry.key]))
        }
        _ => false,
    }
}

#[test]
fn yaml_is_refused_with_a_place_or_means_the_same_as_json() {
    let pieces = ["&a ", "*a", "*b", "<<: ", "- ", "? ", ": ", "---\n", "...\n", "|", ">+2", "!!", "%YAML 1.2\n", "  "];
    fuzz::texts(&YAML, &pieces, 600, |text| {
        let Some(nodes) = read("a.yaml", text) else { return false };
        for node in nodes {
            node.walk(&mut |part| _ = (part.number(), part.flag(), part.pasted_mark()));
            let value = node.free_form();
            assert!(agrees(&read("a.json", &value.to_string()).unwrap()[0], &value));
        }
        true
    });
}

#[test]
fn json_is_refused_with_a_place_or_read_as_serde_reads_it() {
    fuzz::texts(&JSON, &["\\ud800", "\\u", "NaN", "\"a\":", "[[", "]]"], 1000, |text| {
        let Some(nodes) = read("a.json", text) else { return false };
        // A line of any white space is blank, where JSON knows only four kinds.
        let lines = Vec::from_iter(text.split(['\n', '\r']).filter(|line| !line.trim().is_empty())).join("\n");
        let values: Vec<Value> = serde_json::Deserializer::from_str(&lines).into_iter().map(Result::unwrap).collect();
        assert!(nodes.len() == values.len() && nodes.iter().zip(&values).all(|(node, value)| agrees(node, value)));
        true
    });
}
