//! `cargo bench -p rsilab-methods`: each figure beside its target. It needs 2 GB in the temporary folder.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rsilab_methods::identity::Identity;
use rsilab_methods::node::save;
use rsilab_methods::partition::{Branch, Partition, PartitionTask, Record, Ruleset};
use rsilab_methods::proposal::{Budget, HumanContribution, Language, Program};
use rsilab_methods::research::{Author, Source, evaluate};
use rsilab_methods::search::{EvidenceSet, Landscape, Policy, Proposer, SET_SIZE, SearchEvaluation, Uniform};
use rsilab_methods::server::{Server, Settings};
use rsilab_methods::task::{Split, Suite, Task};
use rsilab_methods::traversal::TraversalEvaluation;
use rsilab_methods::wire::{Int, canonical};
use rsilab_methods::{Id, Kind, Node, Remote, Store};
use rsilab_record::Seed;
use rusqlite::Connection;
use tempfile::TempDir;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result {
    evaluations_and_records()?;
    training()?;
    pages()?;
    reads_under_load()
}

/// Sorted times of `count` calls.
fn times<T>(count: usize, mut call: impl FnMut() -> Result<T>) -> Result<Vec<Duration>> {
    let time = |_| {
        let started = Instant::now();
        black_box(call()?);
        Ok(started.elapsed())
    };
    let mut times = (0..count).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times)
}

fn report(what: &str, time: Duration, beside: &str) {
    println!("{what:<58}{:>10.3} ms   {beside}", time.as_secs_f64() * 1e3);
}

fn author(number: u8) -> Result<Author> {
    Ok(Author::new(Identity::from_secret(&[number; 32]), "benchmark".parse()?, HumanContribution::None)?)
}

fn partition_task(length: u32) -> Result<PartitionTask> {
    let ruleset = Ruleset::built_in()?;
    let tasks = (0..).map(|ordinal| Branch::new(&ruleset, Int::clamped(ordinal), Int::clamped(0))?.task(&ruleset));
    Ok(tasks.take(9).flatten().find(|task| task.length == length).ok_or("no branch has that length")?)
}

/// A node, and a way to fill it in bulk that skips its checks and its wait for the disk.
fn scratch_node() -> Result<(Store, Connection, TempDir)> {
    let folder = tempfile::tempdir()?;
    let store = Store::create(folder.path())?;
    let database = Connection::open(folder.path().join("methods.sqlite"))?;
    database.execute_batch("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000;")?;
    Ok((store, database, folder))
}

fn evaluations_and_records() -> Result {
    for (length, evaluation, record) in [(451, "6.1 s", "1.9 s"), (573, "8.2 s", "2.6 s")] {
        let task = partition_task(length)?;
        let any = Task::Partition(task.clone().into());
        let signed = |language| {
            Result::<_>::Ok(author(1)?.sign(Source::Uniform(language).draft(&any, 0, Int::clamped(4096))?)?)
        };
        let traversal = signed(Language::Traversal)?;
        let search = signed(Language::Search)?;
        let best = times(50, || Ok(TraversalEvaluation::of(&traversal, &Partition::new(task.clone())?)?))?[0];
        report(
            &format!("traversal evaluation, budget 4096, N = {length}"),
            best,
            &format!("target 5 ms; Proofwild {evaluation}"),
        );
        let best = times(50, || Ok(SearchEvaluation::of(&search, &mut Landscape::new(any.clone())?)?))?[0];
        report(&format!("search evaluation, budget 4096, N = {length}"), best, "target 5 ms");
        let best = times(10, || Ok(Record::of(&Partition::new(task.clone())?)?))?[0];
        report(&format!("exhaustive record, N = {length}"), best, &format!("target 100 ms; Proofwild {record}"));
    }
    Ok(())
}

fn training() -> Result {
    let ((store, database, _folder), budget) = (scratch_node()?, Budget::clamped(64));
    let uniform = Uniform::default();
    let mut ids = Vec::new();
    database.execute_batch("BEGIN")?;
    for task in Suite::Partition.draw(Seed::new(1), Split::Train, 1000)? {
        let mut signed = author(1)?.sign(Source::Uniform(Language::Search).draft(&task, 0, budget)?)?;
        let mut landscape = Landscape::new(task)?;
        for seed in 0..100 {
            signed.proposal.program = Program::Search(uniform.propose(landscape.task_id(), seed));
            let text = String::from_utf8(canonical(&SearchEvaluation::of(&signed, &mut landscape)?)?)?;
            let id = Id::of(text.as_bytes());
            database.execute(
                "INSERT INTO objects (id, kind, value) VALUES (?, ?, ?)",
                (id, Kind::SearchEvaluation, text),
            )?;
            ids.push(id);
        }
    }
    database.execute_batch("COMMIT")?;
    ids.sort();
    let sets = ids.chunks(SET_SIZE).map(|ids| save(&store, &EvidenceSet::new(ids.to_vec())?));
    let sets: Vec<Id> = sets.collect::<rsilab_methods::Result<_>>()?;
    let best = times(3, || Ok(Policy::train(&store, None, sets.clone(), budget)?))?[0];
    report("training on 100,000 evaluations, read from the node", best, "target 2,000 ms");
    Ok(())
}

/// Pages of evaluations cost most, since each needs its preference pair.
fn pages() -> Result {
    let mut nodes = Vec::new();
    for objects in [10_000, 1_000_000] {
        let (store, database, folder) = scratch_node()?;
        let task = Task::Partition(partition_task(451)?.into());
        save(&store, &task)?;
        let proposal =
            author(1)?.propose(&store, Source::Uniform(Language::Traversal).draft(&task, 0, Int::clamped(64))?)?;
        let sample = store.get(evaluate(&store, proposal)?.evaluation_id)?.ok_or("lost")?;
        // Copies of one real evaluation under random ids and energies, 100 for each task.
        database.execute(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
             INSERT INTO objects (id, kind, task, subject, energy, value)
             SELECT randomblob(32), 'method_evaluation', CAST(printf('%032d', n / 100) AS BLOB), randomblob(32),
                    abs(random() % 100000), ?2 FROM numbers",
            (objects, sample.value.get()),
        )?;
        database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        nodes.push((store, folder, Vec::new()));
    }
    // The two nodes take turns, so that other work on the machine slows both alike.
    for number in 0..6000_u32 {
        let cursor = format!("3:{}", Id::of(&number.to_le_bytes())).parse()?;
        for (store, _, all) in &mut nodes {
            all.extend(times(1, || Ok(serde_json::to_vec(&store.dataset_page(Some(cursor), 64)?)?))?);
        }
    }
    for (pages, range) in [("first 200", 0..200), ("next 5,800", 200..6000)] {
        let [small, large] = [0, 1].map(|node| {
            let mut times = nodes[node].2[range.clone()].to_vec();
            times.sort();
            times[times.len() / 2]
        });
        report(&format!("page of 64 at 10,000 objects, median of the {pages}"), small, "");
        let ratio = format!("{:.2} times; target 2", large.div_duration_f64(small));
        report(&format!("page of 64 at 1,000,000 objects, median of the {pages}"), large, &ratio);
    }
    Ok(())
}

fn reads_under_load() -> Result {
    let (store, _, _folder) = scratch_node()?;
    let task = Task::Partition(partition_task(451)?.into());
    save(&store, &task)?;
    let server = Server::start(store, &Settings::new(([127, 0, 0, 1], 0).into()))?;
    let url = server.url();
    let reading = AtomicBool::new(true);
    let write = |client: u8| {
        let author = author(client)?;
        let node = Remote::new(&url, None)?;
        let mut writes = 0;
        for seed in (0..1000).take_while(|_| reading.load(Ordering::Relaxed)) {
            evaluate(
                &node,
                author.propose(&node, Source::Uniform(Language::Traversal).draft(&task, seed, Int::clamped(256))?)?,
            )?;
            writes += 2;
        }
        Result::<u32>::Ok(writes)
    };
    std::thread::scope(|scope| {
        let started = Instant::now();
        let reader = Remote::new(&url, None)?;
        let writers: Vec<_> = (0..64).map(|client| scope.spawn(move || write(client))).collect();
        std::thread::sleep(Duration::from_secs(1));
        let reads = times(500, || Ok(reader.dataset_page(None)?));
        reading.store(false, Ordering::Relaxed);
        let writes = writers.into_iter().map(|writer| writer.join().map_err(|_| "a writer panicked")?);
        let rate = f64::from(writes.sum::<Result<u32>>()?) / started.elapsed().as_secs_f64();
        let reads = reads?;
        let idle = times(500, || Ok(reader.dataset_page(None)?))?;
        report("page over HTTP, idle, median", idle[250], "");
        report("page over HTTP beside 64 writers, median", reads[250], &format!("{rate:.0} writes a second"));
        report("page over HTTP beside 64 writers, 99th percentile", reads[494], "");
        Ok(())
    })
}
