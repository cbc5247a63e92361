//! What a researcher does with a node. Nothing here is trusted: the node checks all that it is sent.

mod author;
mod demo;
mod evaluate;
mod export;
mod graph;
mod pull;
mod training;

pub use author::{Author, CritiqueDraft, ProposalDraft, Source};
pub use demo::{Demo, demo};
pub use evaluate::{Outcome, evaluate};
pub use export::{Manifest, export};
pub use graph::{Graph, GraphCritique, GraphNode, graph};
pub use pull::{Peer, Pulled, pull};
pub use training::{LeftOut, Model, Trained, tasks_in, train};
