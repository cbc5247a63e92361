//! Instances as JSON records, and the lists of best known makespans that libraries of instances come with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rsilab_input::Error;
use rsilab_input::document::{Content, Node, each_value};
use rsilab_input::wording::{folded, quoted};
use rsilab_job_shop::Operation;

use super::Found;
use super::entry::{Entry, operation, source_in_name, whole_number};

const SHAPE: &str = "Give each instance `operations`: for each job, a list of [machine, time] pairs.";

const BEST_KNOWN: [&str; 3] = ["best_known", "optimum", "upper_bound"];
const OTHER_KEYS: [&str; 8] = ["name", "instance", "source", "jobs", "machines", "lower_bound", "bounds", "operations"];

/// What the files say beside their instances.
#[derive(Default)]
pub struct Extras {
    /// By an instance's folded name: its best known makespan and its lower bound.
    pub bounds: BTreeMap<String, [Option<u64>; 2]>,
    /// Keys of instances. One may be a bound under a name that is not known here.
    pub unread_keys: BTreeSet<String>,
}

/// A file of several records, none with `operations`, only gives bounds.
pub fn read(path: &Path, text: &str, stem: &str, extras: &mut Extras) -> Result<Vec<Found>, Error> {
    let (mut found, mut others, mut faults) = (Vec::new(), Vec::new(), Error::default());
    let mut records = 0;
    each_value(path, text, &mut faults, |value, faults| {
        for record in value.items() {
            records += 1;
            let named = field(record, "name").or(field(record, "instance")).and_then(Node::text);
            let name = named.map_or_else(|| format!("{stem}-{records}"), |name| name.trim().to_owned());
            match field(record, "operations") {
                Some(jobs) => {
                    let keys = record.entries().iter().map(|entry| plain_key(&entry.key));
                    extras
                        .unread_keys
                        .extend(keys.filter(|key| !BEST_KNOWN.iter().chain(&OTHER_KEYS).any(|it| it == key)));
                    found.extend(faults.keep(instance(record, jobs, name)));
                }
                None => others.push((name, record.place.clone(), bounds_of(record))),
            }
        }
    })?;
    let is_index = others.len() == records && records > 1;
    for (name, place, given) in others {
        if !is_index {
            faults.add(place, format!("{}: there are no operations. {SHAPE} Or take it away.", quoted(&name)));
        } else if let Some([best, lower]) = faults.keep(given) {
            let [known_best, known_lower] = extras.bounds.entry(folded(&name)).or_default();
            (*known_best, *known_lower) = (best.into_iter().chain(*known_best).min(), lower.max(*known_lower));
        }
    }
    faults.or(found)
}

fn plain_key(key: &str) -> String {
    folded(key).replace([' ', '-'], "_")
}

/// A blank one is absent.
fn field<'n>(record: &'n Node, key: &str) -> Option<&'n Node> {
    let entry = record.entries().iter().find(|entry| plain_key(&entry.key) == key)?;
    Some(&entry.value).filter(|value| !value.is_blank())
}

fn number(node: &Node) -> Result<u64, Error> {
    node.text().and_then(whole_number).ok_or_else(|| {
        let found = node.text().map_or("this".to_owned(), quoted);
        Error::new(&node.place, format!("{found} is not a whole number of 0 or more. Correct it."))
    })
}

fn bounds_of(record: &Node) -> Result<[Option<u64>; 2], Error> {
    let nested = |key| field(record, "bounds").and_then(|bounds| field(bounds, key));
    let best = BEST_KNOWN.into_iter().find_map(|key| field(record, key));
    let [best, lower] = [best.or(nested("upper")), field(record, "lower_bound").or(nested("lower"))];
    Ok([best.map(number).transpose()?, lower.map(number).transpose()?])
}

fn instance(record: &Node, jobs: &Node, name: String) -> Result<Found, Error> {
    let refuse = |cause: String| Error::new(&record.place, format!("{}: {cause}", quoted(&name)));
    let operations = list(jobs)?.iter().map(job).collect::<Result<Vec<_>, _>>()?;
    let declared = |key| field(record, key).map(number).transpose();
    if let Some(count) = declared("jobs")?.filter(|count| *count != operations.len() as u64) {
        return Err(refuse(format!("`jobs` is {count}, but `operations` lists {}. Correct one.", operations.len())));
    }
    let source = field(record, "source").and_then(Node::text).map_or(source_in_name(&name), |it| it.trim().into());
    let [best_known, lower_bound] = bounds_of(record)?;
    let entry = Entry { best_known, lower_bound, ..Entry::new(name.clone(), source, operations) };
    Ok(Found { place: record.place.to_string(), machines: declared("machines")?, entry })
}

fn list(node: &Node) -> Result<&[Node], Error> {
    match &node.content {
        Content::List(items) if !items.is_empty() => Ok(items),
        _ => Err(Error::new(&node.place, format!("this is not a list with something in it. {SHAPE}"))),
    }
}

fn job(node: &Node) -> Result<Vec<Operation>, Error> {
    let pair = |pair: &Node| {
        let [machine, time] = pair.items() else {
            return Err(Error::new(&pair.place, format!("this is not a pair. {SHAPE}")));
        };
        operation(number(machine)?, number(time)?).map_err(|cause| Error::new(&pair.place, cause))
    };
    list(node)?.iter().map(pair).collect()
}
