//! What a pool holds, in sentences. They count outcomes and never quote one.

use rsilab_input::wording::count;

use crate::pool::Pool;

pub fn of_pool(pool: &Pool, control_rows: usize, censored_cells: usize) -> Vec<String> {
    let cells = || pool.groups.iter().flat_map(|group| &group.cells);
    let outcomes: usize = cells().map(|cell| cell.1.len()).sum();
    let mut lines = vec![format!(
        "{} and {}, with {}.",
        count(pool.groups.len(), "group"),
        count(pool.candidates.len(), "candidate"),
        count(outcomes, "recorded outcome")
    )];
    lines.push(match cells().filter(|cell| cell.1.len() > 1).count() {
        0 => "No repeats, so nothing can be said about measurement noise.".into(),
        repeated => {
            let most = cells().map(|cell| cell.1.len()).max().unwrap_or(0);
            format!("{} measured more than once (up to {most} times); all repeats are kept.", count(repeated, "cell"))
        }
    });
    let blank = cells().filter(|cell| cell.1.is_empty()).count();
    let absent = pool.groups.len() * pool.candidates.len() - cells().count();
    if blank > 0 {
        lines.push(format!("{} with a row but no outcome; a query there gives None.", count(blank, "missing cell")));
    }
    if absent > 0 {
        lines.push(format!("{} with no row; a group offers only the candidates it has.", count(absent, "absent cell")));
    }
    if blank + absent == 0 {
        lines.push("No missing cells.".into());
    }
    if censored_cells > 0 {
        lines.push(format!("{}, each read as the number given for it.", count(censored_cells, "censored cell")));
    }
    if control_rows > 0 {
        lines.push(format!("{} with an empty group, left out.", count(control_rows, "control row")));
    }
    lines
}
