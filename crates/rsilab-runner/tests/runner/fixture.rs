//! A small pool, and a study of it in a scratch folder.

use std::fs;
use std::path::PathBuf;

use rsilab_record::{Chain, Code, ContentId, Plan};
use rsilab_runner::{Executor, Progress, Study, WorkerKind};
use rsilab_scenario::{Overrides, Starter};
use rsilab_store::{BundleWriter, Home, Layout};
use rsilab_tasks::pool::PoolRequest;
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = include_str!("../../../../examples/negative/program.star");
pub const IMPROVER: &str = include_str!("../../../../examples/negative/improver.star");
const TABLE: &str = include_str!("../../../../examples/negative/table.csv");

/// Six development plates of fourteen doses each, and three queries to a case.
pub struct Scenario(TempDir);

pub struct Finished {
    pub study: Study,
    home: Home,
    folder: TempDir,
}

struct Silent;

impl Progress for Silent {
    fn begin(&self, _: &str, _: usize) {}
    fn advance(&self, _: f64) {}
    fn end(&self) {}
    fn warn(&self, _: &str) {}
    fn tell(&self, _: &str) {}
}

fn executor(jobs: usize) -> Executor<'static> {
    Executor {
        concurrency: None,
        max_total_cost: None,
        jobs: Some(jobs),
        python: None,
        model_url: None,
        environment: None,
        allow_network: false,
        images: "images".into(),
        key_variables: Vec::new(),
        remote: None,
        variable: |_| None,
        workers: WorkerKind::Thread,
        progress: &Silent,
    }
}

impl Scenario {
    pub fn new(improver: &str) -> Self {
        let scenario = Self(TempDir::new().unwrap());
        let table = scenario.0.path().join("table.csv");
        fs::write(&table, TABLE).unwrap();
        let request = PoolRequest {
            file: table,
            group: vec!["plate".into()],
            candidate: vec!["dose".into()],
            outcome: Some("yield".into()),
            queries: Some(3),
            ..Default::default()
        };
        let file = |path: &str, text: &str| [(path.to_owned(), text.to_owned())].into();
        let starter = Starter::new(file("program.star", PROGRAM), file("improver.star", improver));
        rsilab_scenario::init(&scenario.path(""), &request, &|_| starter.clone()).unwrap();
        scenario
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("scenario").join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Replaces the one occurrence in `scenario.yaml`.
    #[track_caller]
    pub fn edit(&self, from: &str, to: &str) {
        let text = fs::read_to_string(self.path("scenario.yaml")).unwrap();
        assert_eq!(text.matches(from).count(), 1, "{from:?}");
        self.write("scenario.yaml", text.replace(from, to));
    }

    /// One recursive lineage.
    pub fn develop(&self, attempts: u64) -> Finished {
        self.develop_with(&["recursive"], attempts, 1)
    }

    /// One lineage in each arm.
    pub fn develop_with(&self, arms: &[&str], attempts: u64, jobs: usize) -> Finished {
        let arms = Some(arms.iter().map(|arm| arm.to_string()).collect());
        let overrides = Overrides { arms, lineages: Some(1), attempts: Some(attempts), ..Default::default() };
        let package = rsilab_scenario::load(&self.path(""), &overrides).unwrap();
        let folder = TempDir::new().unwrap();
        let home = Home { folder: folder.path().join("home"), user: "tester".to_owned() };
        let study = Study::lock(
            package,
            rsilab_runner::Purpose::Develop,
            &self.path(""),
            &folder.path().join("study"),
            &home,
            &executor(jobs),
        )
        .unwrap();
        study.develop(&home, &executor(jobs)).unwrap();
        Finished { study, home, folder }
    }
}

impl Finished {
    pub fn plan(&self) -> &Plan {
        self.study.plan()
    }

    /// The bodies of one kind of event in a chain.
    pub fn events(&self, chain: &str, kind: &str) -> Vec<Value> {
        let bodies = self.study.evidence().bodies(chain.parse().unwrap()).unwrap();
        bodies.filter_map(|body| serde_json::to_value(body.unwrap()).unwrap().get(kind).cloned()).collect()
    }

    /// One field of each attempt in a chain.
    pub fn attempts(&self, chain: &str, field: &str) -> Vec<Value> {
        self.events(chain, "attempted").iter().map(|attempt| attempt[field].clone()).collect()
    }

    /// What the improver of `recursive/0` logged, attempt after attempt.
    pub fn logged(&self) -> Vec<String> {
        let logs = self.attempts("recursive/0", "log").into_iter();
        logs.flat_map(|log| serde_json::from_value::<Vec<String>>(log).unwrap()).collect()
    }

    pub fn code(&self, id: &Value) -> Code {
        self.study.evidence().load_code(serde_json::from_value(id.clone()).unwrap(), None).unwrap()
    }

    /// The length of each artifact, before it is compressed.
    pub fn artifact_lengths(&self) -> Vec<usize> {
        let evidence = self.study.evidence();
        let ids: Vec<ContentId> = evidence.artifact_ids().unwrap().map(Result::unwrap).collect();
        ids.into_iter().map(|id| evidence.artifact(id).unwrap().len()).collect()
    }

    /// What the artifacts take in a bundle.
    pub fn stored_bytes(&self) -> u64 {
        let (evidence, bundle) = (self.study.evidence(), self.folder.path().join("bundle"));
        let mut writer = BundleWriter::new(&bundle, Layout::Compressed).unwrap();
        writer.copy(evidence, evidence.root().unwrap().unwrap(), None).unwrap();
        writer.publish().unwrap();
        fs::metadata(bundle.join("artifacts.pack")).unwrap().len()
    }

    #[track_caller]
    pub fn assert_replays(&self) {
        let plan = self.plan();
        let chains = [vec![Chain::Study], plan.baseline_chains(), plan.development_chains()].concat();
        let replay = rsilab_runner::replay(self.study.evidence(), &chains, &self.home, &executor(1)).unwrap();
        assert!(replay.divergence.is_none() && replay.differing_texts.count == 0, "{replay:?}");
    }
}

#[track_caller]
pub fn assert_has(value: &Value, part: &str) {
    assert!(value.to_string().contains(part), "{part:?} is not in {value}");
}
