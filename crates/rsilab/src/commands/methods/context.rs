//! Which node a verb works on, and as whom.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use rsilab_methods::identity::Identity;
use rsilab_methods::proposal::HumanContribution;
use rsilab_methods::research::Author;
use rsilab_methods::wire::Text;
use rsilab_methods::{Node, Remote, Store};
use serde_json::json;

use super::{VerbOutput, one_of};

#[derive(Args)]
#[command(next_help_heading = "Node and agent")]
pub struct Context {
    /// A node's folder, or its URL; a write token is read from RSILAB_METHODS_TOKEN
    #[arg(long, global = true, env = "RSILAB_NODE", default_value = "methods-node", value_name = "DIR|URL")]
    node: String,
    /// The agent's key [default: agent.key in $RSILAB_HOME, or in the user's data folder]
    #[arg(long, global = true, env = "RSILAB_AGENT_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// What writes the proposals, as they should disclose it
    #[arg(long, global = true, default_value = "undisclosed", value_name = "NAME")]
    agent_model: Text<1, 200>,
    /// How much a person had to do with them
    #[arg(long, global = true, default_value = "unknown", value_name = "PART")]
    #[arg(value_parser = one_of::<HumanContribution>(&["none", "prompt_only", "assisted", "unknown"]))]
    human: HumanContribution,
}

pub fn is_url(node: &str) -> bool {
    node.contains("://")
}

/// Not an option, because other users can read a command line.
pub fn write_token() -> Option<String> {
    std::env::var("RSILAB_METHODS_TOKEN").ok().filter(|token| !token.is_empty())
}

impl Context {
    pub fn node(&self) -> Result<Box<dyn Node>> {
        self.connect(Store::open)
    }

    pub fn node_or_new(&self) -> Result<Box<dyn Node>> {
        self.connect(Store::create)
    }

    pub fn folder(&self) -> Result<PathBuf> {
        ensure!(!is_url(&self.node), "the node is a URL; give --data DIR");
        Ok(PathBuf::from(&self.node))
    }

    fn connect(&self, open: fn(&Path) -> rsilab_methods::Result<Store>) -> Result<Box<dyn Node>> {
        if is_url(&self.node) {
            return Ok(Box::new(Remote::new(&self.node, write_token())?));
        }
        Ok(Box::new(open(Path::new(&self.node))?))
    }

    pub fn author(&self) -> Result<Author> {
        Ok(Author::new(Identity::load(&self.key_path()?)?, self.agent_model.clone(), self.human)?)
    }

    pub(super) fn make_key(&self) -> Result<VerbOutput> {
        let path = self.key_path()?;
        let made = !path.exists();
        let identity = if made { Identity::create(&path) } else { Identity::load(&path) }?;
        let agent_id = identity.public().agent_id()?;
        let text = format!("{}\n{} {}", &*agent_id, if made { "made the key" } else { "from the key" }, path.display());
        VerbOutput::new(text, &json!({ "agent_id": agent_id, "public_jwk": identity.public(), "made": made }))
    }

    fn key_path(&self) -> Result<PathBuf> {
        match &self.key {
            Some(path) => Ok(path.clone()),
            None => Ok(crate::environment::home()?.folder.join("agent.key")),
        }
    }
}
