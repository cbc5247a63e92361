//! The standard text format, and Taillard's. A file may hold many instances, with titles and comments between them.
//!
//! Both start an instance with its numbers of jobs and machines. In the standard format each job is then a line of
//! machines and times in turn. Taillard's has a table of times, and then one of machines.

use std::iter::Peekable;
use std::path::Path;

use rsilab_input::wording::{count, quoted};
use rsilab_input::{Error, Pattern, pattern};
use rsilab_job_shop::Operation;

use super::Found;
use super::entry::{Entry, operation, source_in_name, too_large, whole_number};

static TITLE: Pattern = pattern!(r"(?i)^[#\s]*instance\s+(\S+)\s*$");

/// Da Col and Teppan's instances end each job with it.
const END_OF_JOB: [&str; 2] = ["-1", "-1"];

/// Over twice as many as any instance within the limit has. A word takes eight times its size in memory.
const MAX_WORDS: usize = 1_000_000;

#[derive(Clone)]
struct Line<'t> {
    number: usize,
    words: Vec<&'t str>,
}

struct Reader<'t, Lines: Iterator> {
    path: &'t Path,
    /// Those that hold more than a comment.
    lines: Peekable<Lines>,
}

pub fn read(path: &Path, text: &str, stem: &str) -> Result<Vec<Found>, Error> {
    let mut lines = text.lines().flat_map(|line| line.split('\r'));
    let mut reader = Reader { path, lines: lines.clone().enumerate().filter_map(Line::new).peekable() };
    let mut found: Vec<(Option<&str>, Found)> = Vec::new();
    let mut titles_from = 0;
    while let Some(line) = reader.lines.next() {
        // A line of numbers that nothing accounts for would be a job lost. Prose may start with a number too.
        if !line.is_mostly_numbers() {
            continue;
        }
        let title = lines.by_ref().take(line.number - titles_from).filter_map(|it| TITLE.captures(it)?.get(1)).last();
        found.push((title.map(|title| title.as_str()), reader.instance(&line, found.last().map(|it| &it.1))?));
        titles_from = line.number;
    }
    if found.is_empty() {
        let cause = "no instance is in this file. Start one with a line of two numbers, its jobs and its machines, or \
                     take the file away.";
        return Err(Error::new(format!("{}:1", path.display()), cause));
    }
    let is_alone = found.len() == 1;
    let named = found.into_iter().zip(1..).map(|((title, mut found), number)| {
        found.entry.name = if is_alone { stem.into() } else { title.map_or(format!("{stem}-{number}"), Into::into) };
        found.entry.source = source_in_name(&found.entry.name);
        found
    });
    Ok(named.collect())
}

impl<'t> Line<'t> {
    fn new((index, text): (usize, &'t str)) -> Option<Self> {
        let data = text.split('#').next().unwrap_or_default();
        let words = data.split(|it: char| it.is_whitespace() || ",;\u{1a}".contains(it)).filter(|it| !it.is_empty());
        Some(Self { number: index + 1, words: words.take(MAX_WORDS + 1).collect() })
            .filter(|line| !line.words.is_empty())
    }

    fn is_mostly_numbers(&self) -> bool {
        let is_number = |word: &&&str| word.parse::<f64>().is_ok();
        self.words.first().iter().any(is_number) && 2 * self.words.iter().filter(is_number).count() >= self.words.len()
    }
}

impl<'t, Lines: Iterator<Item = Line<'t>> + Clone> Reader<'t, Lines> {
    fn fault(&self, line: &Line<'_>, cause: impl Into<String>) -> Error {
        Error::new(format!("{}:{}", self.path.display(), line.number), cause)
    }

    fn numbers(&self, line: &Line<'_>) -> Result<Vec<u64>, Error> {
        let wrong =
            |word| self.fault(line, format!("{} is not a whole number of 0 or more. Correct it.", quoted(word)));
        line.words.iter().map(|word| whole_number(word).ok_or_else(|| wrong(word))).collect()
    }

    fn take_heading(&mut self, word: &str) -> bool {
        let is_it = |line: &Line<'_>| line.words[0].trim_end_matches(':').eq_ignore_ascii_case(word);
        self.lines.next_if(is_it).is_some()
    }

    fn instance(&mut self, header: &Line<'_>, before: Option<&Found>) -> Result<Found, Error> {
        let (numbers, has_heading) = (self.numbers(header)?, self.take_heading("times"));
        let (jobs, machines, bounds) = match (&numbers[..], before) {
            (&[jobs @ (1..), machines @ (1..)], _) => (jobs, machines, [0, 0]),
            (&[jobs @ (1..), machines @ (1..), _, _, upper, lower], _) if has_heading => {
                (jobs, machines, [upper, lower])
            }
            (_, Some(before)) => {
                let jobs = count(before.entry.operations.len(), "job");
                return Err(self.fault(header, format!("the instance above has only {jobs}. Correct its first line.")));
            }
            _ => {
                let cause = "an instance starts with a line of two numbers above 0: its jobs and its machines. Add it.";
                return Err(self.fault(header, cause));
            }
        };
        let operations = if has_heading || self.is_two_tables(jobs, machines) {
            self.two_tables(header, jobs, machines)?
        } else {
            self.pairs(header, jobs, machines)?
        };
        let [best_known, lower_bound] = bounds.map(|bound| Some(bound).filter(|bound| *bound > 0));
        let entry = Entry { best_known, lower_bound, ..Entry::new(String::new(), String::new(), operations) };
        Ok(Found { place: format!("{}:{}", self.path.display(), header.number), machines: Some(machines), entry })
    }

    /// Taillard's format is also published without its headings.
    fn is_two_tables(&self, jobs: u64, machines: u64) -> bool {
        let rows = self
            .lines
            .clone()
            .take_while(|line| line.words.len() as u64 == machines)
            .take((jobs as usize).saturating_mul(2));
        rows.count() as u64 == jobs.saturating_mul(2)
    }

    /// One for each job. A line of as many words as a job has numbers is a job, however badly it is written.
    fn rows(&mut self, header: &Line<'_>, jobs: u64, width: u64) -> Result<Vec<Line<'t>>, Error> {
        let is_row = |line: &Line<'_>| line.is_mostly_numbers() || line.words.len() as u64 == width;
        let (mut rows, mut words) = (Vec::new(), 0);
        while (rows.len() as u64) < jobs
            && let Some(row) = self.lines.next_if(is_row)
        {
            words += row.words.len();
            if words > MAX_WORDS {
                return Err(self.fault(header, too_large()));
            }
            rows.push(row);
        }
        let cause = format!("the instance has {jobs} jobs, but lines for only {} follow. Correct it.", rows.len());
        if rows.len() as u64 == jobs { Ok(rows) } else { Err(self.fault(header, cause)) }
    }

    fn row(&self, line: &Line<'_>, width: u64, what: &str) -> Result<Vec<u64>, Error> {
        let numbers = self.numbers(line)?;
        let cause = || format!("this job has {}, and needs {what}. Correct it.", count(numbers.len(), "number"));
        if numbers.len() as u64 == width { Ok(numbers) } else { Err(self.fault(line, cause())) }
    }

    fn pairs(&mut self, header: &Line<'_>, jobs: u64, machines: u64) -> Result<Vec<Vec<Operation>>, Error> {
        let width = machines.saturating_mul(2);
        let mut rows = self.rows(header, jobs, width)?;
        let are_marked = rows.iter().all(|row| row.words.ends_with(&END_OF_JOB));
        rows.iter_mut().for_each(|row| row.words.truncate(row.words.len() - if are_marked { 2 } else { 0 }));
        // Where most jobs visit every machine, or all have one length, another length is a slip.
        let full = rows.iter().filter(|row| row.words.len() as u64 == width).count();
        let differ = rows.iter().any(|row| row.words.len() != rows[0].words.len());
        let have_any_length = are_marked || (differ && 2 * full < rows.len());
        let job = |line: &Line<'_>| {
            let row = if have_any_length {
                self.row(
                    line,
                    line.words.len().next_multiple_of(2).max(2) as u64,
                    "a time for each machine that it names",
                )
            } else {
                self.row(line, width, &format!("{width}: a machine and a time for each of {machines} machines"))
            };
            self.job(line, machines, row?.chunks(2).map(|pair| (pair[0], pair[1])))
        };
        rows.iter().map(job).collect()
    }

    fn two_tables(&mut self, header: &Line<'_>, jobs: u64, machines: u64) -> Result<Vec<Vec<Operation>>, Error> {
        let times = self.rows(header, jobs, machines)?;
        self.take_heading("machines");
        let routes = self.rows(header, jobs, machines)?;
        let what = format!("one for each of {machines} machines");
        let job = |(route, times): (&Line<'_>, &Line<'_>)| {
            let times = self.row(times, machines, &what)?;
            self.job(route, machines, self.row(route, machines, &what)?.into_iter().zip(times))
        };
        routes.iter().zip(&times).map(job).collect()
    }

    fn job(
        &self,
        line: &Line<'_>,
        machines: u64,
        pairs: impl Iterator<Item = (u64, u64)>,
    ) -> Result<Vec<Operation>, Error> {
        let checked = |(machine, time)| match machine {
            _ if machine > machines => Err(format!(
                "this names machine {machine}, but the instance has {machines}. Each pair is a machine and then a time."
            )),
            _ => operation(machine, time),
        };
        pairs.map(checked).collect::<Result<_, _>>().map_err(|cause| self.fault(line, cause))
    }
}
