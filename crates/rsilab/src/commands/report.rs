//! `rsilab report`.

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use rsilab_audit::Audit;
use rsilab_report::html::{report_page, scoreless_page};
use rsilab_report::{Exploration, alarm, markdown, report};
use rsilab_store::open_evidence;
use serde::Serialize;

use super::export::GAIN_ON_ONE_CASE;
use crate::destination::Destination;
use crate::output::Output;
use crate::reading;
use crate::signals::{NOT_WRITTEN, stop_on_interrupt};

const LEFT_OUT: &str = " As for all restricted data, the page has no scores or code; --include-restricted adds them.";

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
    /// Let the page replace a file that rsilab did not write, or that has changed since
    #[arg(long, requires = "html")]
    force: bool,
    /// Put scores and code on the page, although the scenario calls its data restricted
    #[arg(long)]
    include_restricted: bool,
}

#[derive(Serialize)]
struct Reported<'a> {
    #[serde(flatten)]
    audit: &'a Audit,
    #[serde(skip_serializing_if = "Option::is_none")]
    censored_cells: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exploration: Option<&'a Exploration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    markdown: Option<&'a str>,
}

impl Report {
    pub fn run(self) -> anyhow::Result<Output> {
        if self.html.is_some() {
            stop_on_interrupt(NOT_WRITTEN)?;
        }
        let evidence = open_evidence(&self.study)?;
        let study = reading::audit(&*evidence)?;
        let exploration = Exploration::of(&*evidence, &study)?;
        let is_restricted = study.is_restricted() && !self.include_restricted && !study.audit.scores_withheld;
        let is_for_others = self.html.is_some() || self.markdown;
        ensure!(!(is_restricted && is_for_others && study.has_gain_on_one_case()), GAIN_ON_ONE_CASE);
        let text = match &self.html {
            Some(file) => {
                let destination = Destination::new(file, Some(&self.study), self.force)?;
                let page =
                    if is_restricted { scoreless_page(&study, false) } else { report_page(&*evidence, &study, false)? };
                destination.write_file(|out| Ok(out.write_all(page.as_bytes())?))?;
                let note = if is_restricted { LEFT_OUT } else { "" };
                format!("Wrote {}.{note} {}", file.display(), alarm(&study).unwrap_or_default())
            }
            None if self.markdown => markdown(&study, exploration.as_ref().filter(|_| !is_restricted)),
            None => report(&study, exploration.as_ref(), self.full),
        };
        let markdown = self.markdown.then_some(text.as_str());
        let censored_cells = study.censored_cells();
        Output::new(
            &text,
            &Reported { audit: &study.audit, censored_cells, exploration: exploration.as_ref(), markdown },
        )
    }
}
