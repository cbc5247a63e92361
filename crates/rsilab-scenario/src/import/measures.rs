//! What an evaluator measures of a candidate that would come out otherwise with the candidate kept apart.

use rsilab_input::wording::quoted;

/// These count the evaluator's own process, in which a Python candidate would seem to cost nothing.
const OF_ITS_PROCESS: [&str; 8] = [
    "process_time",
    "thread_time",
    "os.times(",
    "getrusage(",
    "tracemalloc",
    "memory_info(",
    "cpu_times(",
    "sys.settrace(",
];
/// Most evaluators call `time.time` only to log it.
const STOPWATCHES: [&str; 2] = ["perf_counter", "timeit"];

pub fn refusal(code: &str) -> Option<String> {
    let name = quoted(first_used(code, &OF_ITS_PROCESS)?.trim_end_matches('('));
    Some(format!(
        "the evaluator measures its own process with {name}, and would miss the work of a candidate that runs apart. \
         Import it with --together."
    ))
}

pub fn warning(code: &str) -> Option<&'static str> {
    first_used(code, &STOPWATCHES).map(|_| {
        "The evaluator takes times. They include the way to the candidate's sandbox and back, which can hide a gain of \
         milliseconds. With --together they do not."
    })
}

/// Strings count too, since an evaluator may write a script and run it.
fn first_used(code: &str, names: &[&'static str]) -> Option<&'static str> {
    let lines = || code.lines().filter(|line| !line.trim_start().starts_with('#'));
    names.iter().copied().find(|name| lines().any(|line| line.contains(name)))
}
