//! The page, the viewer, Markdown and tables. What needs a browser is in `.ci/browser.py`.

use crate::assert_has;
use crate::lab::{IMPROVER, Lab, TABLE, finish, list};
use crate::viewer::Viewer;

const MARKUP: &str = "<img src=x>\u{1b}[31m\u{202e}";

fn hostile() -> Lab {
    let lab = Lab::with_table(&TABLE.replace("\np", "\n=<b>|[a](b)p"));
    let words = r"'=1+1 <img src=x>\x1b[31m\u202e'";
    lab.write(
        "scenario/improver.star",
        &format!(
            "# {MARKUP}\n{}\ndef improve(ctx):\n    return attempt(ctx) | {{'failure': {words}}}",
            IMPROVER.replace("def improve(", "def attempt(")
        ),
    );
    lab.set("scenario_id", "\"<script>|*a*\"");
    lab.study("--arms recursive,frozen --lineages 2 --attempts 4");
    lab
}

#[test]
fn markup_formulas_and_escapes_stay_text_everywhere() {
    let lab = hostile();
    lab.json("report study --html page.html");
    lab.json("export study --format csv --out scores.csv");
    lab.json("export study --format csv --table attempts --out attempts.csv");
    let viewer = Viewer::start(&lab, "study");
    let pages = [
        lab.read("page.html"),
        viewer.get("/"),
        viewer.get("/lineage?name=recursive/0"),
        viewer.get("/attempt?name=recursive/0&attempt=1"),
    ];
    for page in &pages {
        assert_has!(page, "&lt;img src=x&gt;");
        assert!(!page.contains("<img") && !page.contains("<script") && !page.contains("<b>|"));
    }
    let (markdown, tables) = (lab.text("report study --markdown"), lab.read("scores.csv") + &lab.read("attempts.csv"));
    assert_has!(markdown, r"\<script\>\|\*a\*");
    assert!(tables.contains(",'=<b>") && tables.contains(",'=1+1") && !tables.contains(",="));
    for text in pages.into_iter().chain([markdown, tables, lab.text("report study"), lab.text("log study")]) {
        assert!(!text.contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn every_form_of_the_report_counts_censored_cells() {
    let lab = Lab::empty();
    lab.write("table.csv", "plate,dose,yield\na,1,<1\na,2,7\na,3,-\nb,1,trace\nb,2,<1\nb,3,5\n");
    let columns = "--group plate --candidate dose --outcome yield --queries 2";
    lab.json(&format!("init scenario --pool table.csv {columns} --missing - --censored <1=0.5 --censored trace=0"));
    lab.json("run scenario --out study --arms frozen --lineages 1 --attempts 1");
    assert_eq!(lab.json("report study --html page.html")["censored_cells"], 3);
    for report in [lab.text("report study"), lab.text("report study --markdown"), lab.read("page.html")] {
        assert_has!(report, "3 censored cells");
    }
}

#[test]
fn every_link_of_the_page_has_its_target_and_every_verdict_with_evidence_links_to_it() {
    let lab = Lab::new();
    let report = lab.study("--arms recursive,frozen --lineages 2 --attempts 4");
    lab.json("report study --html page.html");
    let page = lab.read("page.html");
    for link in page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(link.starts_with("data:") || page.matches(&format!("id=\"{}\"", &link[1..])).count() == 1, "{link}");
    }
    for (name, claim) in report["claims"].as_object().unwrap() {
        let own = page.split(&format!("id=\"{name}\"")).nth(1).unwrap().split("</details>").next().unwrap();
        assert_eq!(own.contains("href=\"#event-"), !list(&claim["evidence"]).is_empty(), "{name}");
    }
    assert_has!(page, "<b>ran </b>+");
}

#[test]
fn an_unfinished_or_damaged_study_says_so_first() {
    let lab = Lab::new();
    lab.develop(2);
    lab.json("assess study");
    lab.json("export study --format bundle --uncompressed --out bundle");
    lab.edit("bundle/events.jsonl", "\"own_steps\":", "\"own_steps\":1");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    lab.write("scenario/improver.star", "def improve(ctx):\n    ctx.model('?')");
    lab.set("models", &format!("[{{name: m, url: 'http://{closed}'}}]\n  model_calls: {{retries: 0}}"));
    lab.refusal("run scenario --out paused --arms recursive --lineages 1");
    for (path, word) in [("bundle", "DAMAGED"), ("paused", "UNFINISHED")] {
        lab.json(&format!("report {path} --html page.html"));
        assert_has!(lab.read("page.html"), &format!("<main><p class=\"alarm\" role=\"alert\">{word}"));
        assert!(lab.text(&format!("report {path} --markdown")).starts_with(&format!("**{word}")));
        assert!(lab.text(&format!("report {path}")).starts_with(word));
    }
    assert_has!(lab.text("report bundle"), "Standing: exploratory. The record is damaged");
    assert_has!(Viewer::start(&lab, "paused").get("/"), "http-equiv=\"refresh\"");
}

#[test]
fn the_viewer_is_live_read_only_and_local_and_serves_no_file() {
    let lab = Lab::new();
    lab.develop(2);
    let viewer = Viewer::start(&lab, "study");
    assert!(!viewer.get("/").contains("Final families"));
    for path in [
        "/../scenario/data.csv",
        "/study.db",
        "/%2e%2e/table.csv",
        "/lineage?name=../../table.csv",
        "/attempt?name=assess/recursive/0&attempt=1",
    ] {
        assert!(viewer.get(path).starts_with("HTTP/1.1 404"), "{path}");
    }
    for host in ["example.org", "127.0.0.1.example.org", "localhost:80@example.org"] {
        assert!(viewer.ask("GET /", host).starts_with("HTTP/1.1 403"), "{host}");
    }
    assert!(viewer.ask("POST /", "localhost").starts_with("HTTP/1.1 405"));
    lab.json("assess study");
    assert_has!(viewer.get("/"), "Final families");
}

/// What bash offers for the last word, which may be empty.
fn completions(lab: &Lab, words: &[&str]) -> String {
    let script = r#"source <(rsilab completions bash)
        COMP_WORDS=(rsilab "$@") COMP_CWORD=$#
        _rsilab rsilab "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo -n "${COMPREPLY[*]}""#;
    finish(lab.program("bash").args(["-c", script, "bash"]).args(words)).stdout
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let lab = Lab::empty();
    assert_eq!(completions(&lab, &["ver"]), "verify");
    assert_eq!(completions(&lab, &["methods", "cri"]), "critique");
    assert_eq!(completions(&lab, &["run", "--exe"]), "--executor");
    assert_eq!(completions(&lab, &["run", "--executor", ""]), "local slurm");
}
