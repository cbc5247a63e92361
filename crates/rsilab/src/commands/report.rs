//! `rsilab report`.

use std::path::PathBuf;

use clap::Args;
use rsilab_audit::Audit;
use rsilab_report::html::report_page;
use rsilab_report::{Examined, Exploration, alarm, markdown, report};
use rsilab_store::open_evidence;
use serde::Serialize;

use crate::output::{Output, write_file};

#[derive(Args)]
pub struct Report {
    /// A study or a bundle
    study: PathBuf,
    /// Give every reason, the scope and the events of each claim
    #[arg(long, group = "form")]
    full: bool,
    /// Write one page that works offline, with figures, diffs and the evidence
    #[arg(long, group = "form", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print a methods paragraph and a table of claims, for a paper
    #[arg(long, group = "form")]
    markdown: bool,
}

#[derive(Serialize)]
struct Reported<'a> {
    #[serde(flatten)]
    audit: &'a Audit,
    #[serde(skip_serializing_if = "Option::is_none")]
    exploration: Option<&'a Exploration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    markdown: Option<&'a str>,
}

impl Report {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let study = Examined::of(&*evidence)?;
        let exploration = Exploration::of(&*evidence, &study)?;
        let text = match &self.html {
            Some(file) => {
                let page = report_page(&*evidence, &study, false)?;
                write_file(file, |out| Ok(out.write_all(page.as_bytes())?))?;
                format!("Wrote {}. {}", file.display(), alarm(&study).unwrap_or_default())
            }
            None if self.markdown => markdown(&study, exploration.as_ref()),
            None => report(&study, exploration.as_ref(), self.full),
        };
        let markdown = self.markdown.then_some(text.as_str());
        Output::new(&text, &Reported { audit: &study.audit, exploration: exploration.as_ref(), markdown })
    }
}
