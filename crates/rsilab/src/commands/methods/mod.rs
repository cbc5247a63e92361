//! `rsilab methods`: signed method research on LABS.

mod authoring;
mod context;
mod demo;
mod exchange;
mod learning;
mod mcp;
mod serve;
mod show;
mod study;
mod tasks;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::context::Context;
use crate::output::Output;
use crate::signals::{NOT_WRITTEN, stop_on_interrupt};

#[derive(Args)]
pub struct Methods {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole loop with three scripted agents, offline, on a node of its own
    Demo(demo::Demo),
    #[command(flatten)]
    Verb(Box<Verb>),
    /// Serve a node over HTTP until interrupted
    Serve(serve::Serve),
    /// Offer the verbs from `key` to `export` as MCP tools on stdin and stdout
    Mcp,
}

/// What a person runs as a command, and an agent calls as a tool.
#[derive(Subcommand)]
enum Verb {
    /// Make the agent's key if there is none, and print its id
    Key,
    /// Make tasks and store them
    Tasks(tasks::Tasks),
    /// Search all 65,536 candidates of a partition task, and store the record
    Record(tasks::RecordCommand),
    /// Sign and store a proposal: a hypothesis, a prediction and a program
    Propose(authoring::Propose),
    /// Run a proposal and store its evaluation
    Evaluate(authoring::Evaluate),
    /// Sign and store a critique of a proposal
    Critique(authoring::CritiqueCommand),
    /// Sign and store a proposal that revises others; what is not given is kept from the first parent
    Revise(authoring::Revise),
    /// Propose and evaluate programs drawn from a model, or drawn evenly
    Sample(learning::Sample),
    /// Train a model on the node's evaluations of one budget on training tasks
    Train(learning::Train),
    /// Compare three traversal proposals on one held-out task, as Proofwild does
    Compare(learning::Compare),
    /// Test on many held-out tasks whether learning helps, with intervals
    Study(study::Study),
    /// Show a task's research graph, a model or any object; with no id, list the tasks and models
    Show(show::Show),
    /// Copy another node's objects, checking each one
    Pull(exchange::Pull),
    /// Write the data set in one state, in train, validation and test splits
    Export(exchange::Export),
}

/// A finished verb, before it is printed or sent.
struct VerbOutput {
    text: String,
    json: Value,
    fault: bool,
}

impl VerbOutput {
    fn new(text: impl Into<String>, json: &impl Serialize) -> anyhow::Result<Self> {
        Ok(Self { text: text.into(), json: serde_json::to_value(json)?, fault: false })
    }
}

impl Methods {
    pub fn run(self) -> anyhow::Result<Output> {
        let answer = match self.command {
            Command::Demo(demo) => demo.run(),
            Command::Verb(verb) if matches!(*verb, Verb::Export(_)) => {
                stop_on_interrupt(NOT_WRITTEN)?;
                verb.run(&self.context)
            }
            Command::Verb(verb) => verb.run(&self.context),
            Command::Serve(serve) => serve.run(&self.context),
            Command::Mcp => mcp::serve(&self.context),
        }?;
        Ok(Output::new(answer.text, &answer.json)?.fault_if(answer.fault))
    }
}

impl Verb {
    fn run(self, context: &Context) -> anyhow::Result<VerbOutput> {
        match self {
            Self::Key => context.make_key(),
            Self::Tasks(verb) => verb.run(context),
            Self::Record(verb) => verb.run(context),
            Self::Propose(verb) => verb.run(context),
            Self::Evaluate(verb) => verb.run(context),
            Self::Critique(verb) => verb.run(context),
            Self::Revise(verb) => verb.run(context),
            Self::Sample(verb) => verb.run(context),
            Self::Train(verb) => verb.run(context),
            Self::Compare(verb) => verb.run(context),
            Self::Study(verb) => verb.run(context),
            Self::Show(verb) => verb.run(context),
            Self::Pull(verb) => verb.run(context),
            Self::Export(verb) => verb.run(context),
        }
    }
}

/// Parses one of the library's enums by the names that it has in JSON.
fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(Value::String(name)))
}

/// An enum's name in JSON.
fn name_of(value: &impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
}
