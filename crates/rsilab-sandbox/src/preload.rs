//! Which imports are made before a run is forked.

use std::collections::BTreeSet;

/// Words in a run's code, and a module that it will then load. Each takes longer than a small candidate runs.
const STANDARD_MODULES: [(&str, &str); 8] = [
    ("concurrent.futures", "concurrent.futures"),
    ("dataclasses", "dataclasses"),
    ("logging", "logging"),
    ("pickle", "pickle"),
    ("runpy", "runpy"),
    ("runpy", "pkgutil"),
    ("subprocess", "subprocess"),
    ("traceback", "traceback"),
];
const PACKAGES: [(&str, &str); 9] = [
    ("numpy", "numpy.random"),
    ("scipy", "numpy.random"),
    ("scipy.optimize", "scipy.optimize"),
    ("import openai", "openai"),
    ("from openai", "openai"),
    ("import anthropic", "anthropic"),
    ("from anthropic", "anthropic"),
    ("import litellm", "litellm"),
    ("from litellm", "litellm"),
];

pub struct Preload {
    pub(crate) standard_modules: BTreeSet<&'static str>,
    /// So slow to import that they get a template of their own. Those that are not installed are passed over.
    pub(crate) packages: BTreeSet<&'static str>,
}

impl Preload {
    pub(crate) const NOTHING: &Self = &Self { standard_modules: BTreeSet::new(), packages: BTreeSet::new() };

    /// The slow imports that any of these texts mention.
    pub fn for_texts<'t>(texts: impl Iterator<Item = &'t str> + Clone) -> Self {
        let mentioned = |table: &[(&str, &'static str)]| {
            let rows = table.iter().filter(|(words, _)| texts.clone().any(|text| text.contains(words)));
            rows.map(|(_, module)| *module).collect()
        };
        Self { standard_modules: mentioned(&STANDARD_MODULES), packages: mentioned(&PACKAGES) }
    }
}
