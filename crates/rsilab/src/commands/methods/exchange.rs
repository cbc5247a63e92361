//! Objects in from another node, and out to files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use rsilab_methods::research::{Peer, export, pull};
use rsilab_methods::{Remote, Store};

use super::context::is_url;
use super::{Context, VerbOutput};
use crate::destination::Destination;

#[derive(Args)]
pub struct Pull {
    /// The other node's folder or URL
    #[arg(long, value_name = "DIR|URL")]
    from: String,
}

impl Pull {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let pulled = if is_url(&self.from) {
            // The write token is for our node, and never goes to the source.
            pull(Peer::Url(&Remote::new(&self.from, None)?), &*context.node_or_new()?)
        } else {
            pull(Peer::Folder(&Store::open(Path::new(&self.from))?), &*context.node_or_new()?)
        }?;
        let mut text = format!("checked and stored {} objects, refused {}\n", pulled.stored, pulled.refused.len());
        text.extend(pulled.refused.iter().map(|(id, reason)| format!("{id}: {reason:?}\n")));
        Ok(VerbOutput { fault: !pulled.refused.is_empty(), ..VerbOutput::new(text, &pulled)? })
    }
}

#[derive(Args)]
pub struct Export {
    /// A folder that does not exist yet
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The state in an earlier export's manifest, to write that export again [default: the newest]
    #[arg(long, value_name = "N")]
    state: Option<u64>,
}

impl Export {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        Destination::new(&self.out, context.folder().ok().as_deref(), false)?;
        let manifest = export(&*context.node()?, self.state, &self.out)?;
        let mut text = format!("wrote state {} to {}\n", manifest.state, self.out.display());
        text.extend(manifest.files.iter().map(|(name, file)| format!("  {name:<24}{:>8} lines\n", file.lines)));
        VerbOutput::new(text, &manifest)
    }
}
