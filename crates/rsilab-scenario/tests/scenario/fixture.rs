use std::fs;
use std::path::{Path, PathBuf};

use rsilab_record::{FindingCode, Plan, Seed};
use rsilab_scenario::*;
use rsilab_tasks::Dataset;
use rsilab_tasks::init::InitRequest;
use rsilab_tasks::pool::{Pool, PoolRequest};
use tempfile::TempDir;

pub fn starter(extension: &str) -> Starter {
    let file = |name: &str, text: &str| [(format!("{name}.{extension}"), text.to_owned())].into();
    Starter {
        rival: None,
        program: file("program", "def solve(ctx):\n    return 0\n"),
        improver: file("improver", "def improve(ctx):\n    pass\n"),
    }
}

pub struct Lab {
    root: TempDir,
}

impl Lab {
    pub fn new() -> Self {
        Self { root: TempDir::new().unwrap() }
    }

    /// A scenario made from [`table`].
    pub fn with_pool() -> Self {
        let lab = Self::new();
        lab.init_pool("table.csv", table(), request()).unwrap();
        lab
    }

    pub fn dir(&self) -> PathBuf {
        self.root.path().join("study")
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn init(&self, request: impl InitRequest) -> Result<Initialised, Error> {
        init(&self.dir(), &request, &|_| starter("star"))
    }

    pub fn init_pool(&self, name: &str, bytes: impl AsRef<[u8]>, request: PoolRequest) -> Result<Initialised, Error> {
        self.init(PoolRequest { file: self.write(name, bytes), ..request })
    }

    pub fn load(&self) -> Result<Package, Error> {
        load(&self.dir(), &Overrides::default())
    }

    pub fn yaml(&self) -> String {
        fs::read_to_string(self.dir().join("scenario.yaml")).unwrap()
    }

    /// Replaces the first occurrence in `scenario.yaml`.
    #[track_caller]
    pub fn edit(&self, from: &str, to: &str) -> &Self {
        assert!(self.yaml().contains(from), "no {from:?} in the scenario");
        self.write("study/scenario.yaml", self.yaml().replacen(from, to, 1));
        self
    }
}

/// Sixteen substrates in eight families, each with six conditions.
pub fn table() -> String {
    let mut random = Seed::new(1).stream();
    let mut text = String::from("substrate,family,ligand,heat,yield\n");
    for group in 0..16 {
        for (ligand, heat) in ["XPhos", "dppé", "none"].into_iter().flat_map(|ligand| [(ligand, 25.0), (ligand, 60.5)])
        {
            text += &format!("s{group},f{},{ligand},{heat},{}\n", group / 2, (1 + random.below(9999)) as f64 / 100.0);
        }
    }
    text
}

pub fn make_executable(path: &Path) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

pub fn names(list: &str) -> Vec<String> {
    list.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

pub fn columns(group: &str, candidate: &str, outcome: &str) -> PoolRequest {
    PoolRequest {
        group: names(group),
        candidate: names(candidate),
        outcome: names(outcome).pop(),
        ..Default::default()
    }
}

pub fn request() -> PoolRequest {
    PoolRequest { family: Some("family".into()), ..columns("substrate", "ligand,heat", "yield") }
}

pub fn package(name: &str, bytes: impl AsRef<[u8]>, request: PoolRequest) -> Result<Package, Error> {
    let lab = Lab::new();
    lab.init_pool(name, bytes, request)?;
    lab.load()
}

pub fn pool(dataset: &Dataset) -> &Pool {
    dataset.downcast().expect("not a pool")
}

pub fn arm_names(plan: &Plan) -> Vec<&str> {
    plan.arms.iter().map(|arm| arm.name.as_str()).collect()
}

#[track_caller]
pub fn assert_says<T>(result: Result<T, Error>, parts: &[&str]) -> String {
    let Err(error) = result else { panic!("no error, where {parts:?} was expected") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} not in: {message}");
    message
}

/// Asserts the distinct codes of the faults, and of the findings that are only listed.
#[track_caller]
pub fn assert_finds(path: &Path, faults: &[FindingCode], listed: &[FindingCode]) -> CheckReport {
    let report = check(path).unwrap();
    let (failing, passing) = report.findings.split_at(report.faults);
    for (findings, expected) in [(failing, faults), (passing, listed)] {
        let codes: std::collections::BTreeSet<_> = findings.iter().map(|finding| finding.code).collect();
        assert_eq!(codes, expected.iter().copied().collect(), "{}", report.lines.join("\n"));
    }
    assert_eq!(report.passed, faults.is_empty());
    assert!(report.findings.iter().all(|finding| finding.evidence.len() == 1));
    report
}
