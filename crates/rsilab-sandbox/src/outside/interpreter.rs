//! The Python that runs inside the sandbox: as its first process, and for whatever is written in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

const OLDEST: [u32; 2] = [3, 10];

const INTRODUCE: &str = "import json, platform, site, sys
print(json.dumps({'executable': sys.executable, 'version': platform.python_version(),
    'prefixes': sorted({sys.prefix, sys.base_prefix}), 'sites': site.getsitepackages()}))";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub version: String,
    /// The folders that hold it and its packages.
    pub prefixes: Vec<PathBuf>,
    sites: Vec<PathBuf>,
}

impl Interpreter {
    /// `named` is an interpreter or a virtual environment. The error says what to do.
    pub fn find(named: Option<&Path>) -> Result<Self, String> {
        let named = named.unwrap_or(Path::new("python3"));
        let program = if named.is_dir() { named.join("bin/python3") } else { named.to_owned() };
        let cure = "install Python 3.10 or later, or name an interpreter or a virtual environment with --python";
        let fault =
            |cause: &dyn std::fmt::Display| format!("cannot run Python as {}: {cause}; {cure}", program.display());
        let output = Command::new(&program).args(["-I", "-c", INTRODUCE]).output().map_err(|cause| fault(&cause))?;
        let found: Self = serde_json::from_slice(&output.stdout)
            .map_err(|_| fault(&String::from_utf8_lossy(&output.stderr).trim()))?;
        if found.version.split('.').filter_map(|part| part.parse::<u32>().ok()).lt(OLDEST) {
            return Err(fault(&format!("it is version {}", found.version)));
        }
        Ok(found)
    }

    /// Each as its name and version, sorted.
    pub fn packages(&self) -> Vec<String> {
        let entries = self.sites.iter().filter_map(|site| std::fs::read_dir(site).ok()).flatten().flatten();
        let name =
            |file: String| Some(file.strip_suffix(".dist-info").or_else(|| file.strip_suffix(".egg-info"))?.to_owned());
        let mut packages: Vec<String> =
            entries.filter_map(|entry| name(entry.file_name().into_string().ok()?)).collect();
        packages.sort();
        packages
    }
}
