//! Reads as much of a Dockerfile as is needed before an engine gets it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Longer than any image's name. Arguments that double each other would otherwise grow without bound.
const MAX_VALUE_BYTES: usize = 1024;

/// Each as its keyword in capitals and its arguments. The bodies of here-documents are left out.
pub fn instructions(text: &str) -> Vec<(String, Vec<String>)> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().enumerate();
    let last_places: HashMap<&str, usize> = lines.clone().map(|(index, line)| (line.trim(), index)).collect();
    let mut found = Vec::new();
    while let Some(whole) = joined(lines.by_ref().map(|(_, line)| line)) {
        let Some((keyword, rest)) = whole.trim().split_once(char::is_whitespace) else { continue };
        let words = serde_json::from_str(rest).ok().or_else(|| shlex::split(rest)).unwrap_or(vec![rest.to_owned()]);
        for end in words.iter().filter_map(|word: &String| word.strip_prefix("<<")) {
            let end = end.trim_start_matches('-');
            let follows = lines.clone().next().is_some_and(|(next, _)| last_places.get(end) >= Some(&next));
            if follows && end.starts_with(char::is_alphabetic) {
                lines.find(|(_, line)| line.trim() == end);
            }
        }
        found.push((keyword.to_uppercase(), words));
    }
    found
}

/// The next line with those that continue it. As in an engine, a break may lie within a word, or end the file.
fn joined<'t>(lines: impl Iterator<Item = &'t str>) -> Option<String> {
    let mut whole: Option<String> = None;
    for line in lines.map(str::trim_end).filter(|line| !line.is_empty() && !line.trim_start().starts_with('#')) {
        whole.get_or_insert_default().push_str(line.strip_suffix('\\').unwrap_or(line));
        if !line.ends_with('\\') {
            break;
        }
    }
    whole
}

/// The images that it builds on or copies from.
pub fn bases(text: &str) -> Vec<String> {
    let mut arguments = BTreeMap::new();
    let (mut stages, mut seen, mut bases) = (BTreeSet::from(["scratch".to_owned()]), BTreeSet::new(), Vec::new());
    for (keyword, words) in instructions(text) {
        let (options, plain): (Vec<&String>, Vec<_>) = words.iter().partition(|word| word.starts_with("--"));
        let settings =
            options.iter().flat_map(|option| option[2..].split([',', '=']).zip(option[2..].split([',', '=']).skip(1)));
        let copied = settings.filter(|(name, _)| *name == "from").map(|(_, image)| image);
        let named = plain.first().filter(|_| keyword == "FROM").map(|image| image.as_str());
        for image in copied.chain(named).map(|image| substituted(image, &arguments)) {
            if !stages.contains(&image.to_lowercase()) && image.parse::<u32>().is_err() && seen.insert(image.clone()) {
                bases.push(image);
            }
        }
        match (keyword.as_str(), &plain[..]) {
            ("FROM", [_, _, stage]) => _ = stages.insert(stage.to_lowercase()),
            ("ARG", pairs) => {
                for (name, value) in pairs.iter().filter_map(|pair| pair.split_once('=')) {
                    let mut value = substituted(value, &arguments);
                    value.truncate(value.floor_char_boundary(MAX_VALUE_BYTES));
                    arguments.insert(name.to_owned(), value);
                }
            }
            _ => {}
        }
    }
    bases
}

/// Whether the engine itself would download something, whatever network the steps have.
pub fn downloads(text: &str) -> bool {
    let is_remote = |word: &String| word.contains("://") || word.starts_with("git@");
    instructions(text).iter().any(|(keyword, words)| keyword == "ADD" && words.iter().any(is_remote))
}

/// With `$NAME`, `${NAME}` and `${NAME:-default}` filled in. It is cut short once they have added more than any name holds.
pub fn substituted(text: &str, values: &BTreeMap<String, String>) -> String {
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let bare = part.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(part.len());
        let (inner, rest) = part.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(part.split_at(bare));
        let (name, default) = inner.split_once(":-").unwrap_or((inner, ""));
        filled.extend([values.get(name).map_or(default, String::as_str), rest]);
        if filled.len() > text.len() + MAX_VALUE_BYTES {
            break;
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use rsilab_record::fuzz;

    use super::*;

    const STAGES: &str = "ARG V=3.11\nFROM --platform=linux/amd64 python:${V}-slim AS Build\nRUN cat <<'EOF' >a.py\n\
                          from os import path\nEOF\nRUN a \\\n# Between.\n  from b\nFROM ${BASE:-debian}\n\
                          COPY --from=build /a /a\nCOPY --from=0 /a /a\nCOPY --from=tools:1 /b /b\n\
                          RUN --mount=type=bind,from=cache:2,target=/c true\nFROM scratch\n";

    #[test]
    fn every_image_that_a_build_would_pull_is_a_base() {
        assert_eq!(bases(STAGES), ["python:3.11-slim", "debian", "tools:1", "cache:2"]);
    }

    #[test]
    fn a_broken_line_hides_no_base_and_no_download() {
        assert_eq!(bases("FR\\\nOM deb\\\nian\nFROM ubuntu \\"), ["debian", "ubuntu"]);
        assert!(downloads("ADD https:/\\\n/a.example /a") && downloads("ADD https://a.example /a \\\n"));
    }

    #[test]
    fn arguments_that_double_each_other_stay_short() {
        let text = format!("ARG A=a\n{}FROM {}", "ARG A=$A$A\n".repeat(20), "$A".repeat(50));
        assert!(bases(&text)[0].len() <= 2 * MAX_VALUE_BYTES);
    }

    #[test]
    fn a_mutated_file_has_short_bases_and_means_the_same_with_other_line_ends() {
        let samples =
            [STAGES, "ARG A=é\nARG A=$A${A}\nFROM $A\nADD [\"git@a.example:b\", \"/b\"]\nRUN <<-A <<B\nA\nB\n"];
        fuzz::texts(&samples, &["$", "${", ":-", "\\\n", "<<EOF", "--", "--from=", "=", "FROM "], 1000, |text| {
            let found = bases(text);
            assert!(found.iter().all(|base| base.len() <= text.len() + 2 * MAX_VALUE_BYTES));
            assert_eq!(
                instructions(&format!("# A remark.\n{}\n\n", text.trim_start_matches('\u{feff}'))),
                instructions(text)
            );
            assert_eq!(instructions(&text.replace('\n', " \r\n")), instructions(text));
            !found.is_empty()
        });
    }
}
