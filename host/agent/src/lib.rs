//! The harness around a model: it owns the context, the state and the stop rules, and the model only proposes.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A [`Harness`] opens a [`Session`], which takes a task to its end. All that a session knows is a fold over its records
//! in the ledger, so resuming, [`replay()`] and [`stats()`] read the same facts.
//!
//! These are the modules in reading order. Each uses only those before it.
//!
//! | Layer | Module | Holds |
//! |---|---|---|
//! | Values and settings | `cost` | Prices, and what has been spent |
//! | | `author` | Whose words a task is |
//! | | `config` | The config's tables that are about models |
//! | | `budget` | The checks of an agent's or a flow's limits |
//! | | `expression` | CEL with exact decimals, and templates |
//! | | `prose` | The differences between two texts that embeddings miss |
//! | A conversation | `record` | The payloads of its events |
//! | | `truncation` | The signs that a server has cut a prompt |
//! | | `context` | What a model is sent, and its compaction |
//! | | `conversation` | The fold over the records |
//! | What a session uses | `progress` | What it tells a watcher |
//! | | `telemetry` | Spans and metrics |
//! | | `failure` | Failures of engines, with their causes |
//! | | `model` | A chat model, with its retries |
//! | | `embedding` | An embedding model, with its retries |
//! | | `guideline_store` | Guidelines, and their file |
//! | | `environment` | The gate, the settings and the models of one workspace |
//! | | `retrieval` | The choice of guidelines for a task |
//! | | `interrupt` | What stops an expression |
//! | | `crew` | What the conversations of one run share |
//! | | `calling` | The one place where a tool call enters the gate |
//! | Runs | `session` | The agent loop. A manager's session opens those of its specialists |
//! | | `harness` | Starts and resumes sessions |
//! | | `live` | Opens the harness again when its files change |
//! | | `flow` | Steps in a fixed graph |
//! | | `eval` | Trials of an agent or a flow, and their figures |
//! | | `guidelines` | Has a model write guidelines from what an eval has found |
//! | Reports | `replay` | Judges a recorded run by today's policy |
//! | | `stats` | Figures over the tasks and calls in the ledger |
//! | | `terms` | The agents and engines, as a review and the lock take them |
//! | | `schema` | The JSON Schemas of the config, flows and suites |

mod author;
mod budget;
mod calling;
mod config;
mod context;
mod conversation;
mod cost;
mod crew;
mod embedding;
mod environment;
pub mod eval;
mod expression;
mod failure;
pub mod flow;
mod guideline_store;
pub mod guidelines;
mod harness;
mod interrupt;
mod live;
mod model;
mod progress;
mod prose;
mod record;
mod replay;
mod retrieval;
pub mod schema;
mod session;
mod stats;
mod telemetry;
mod terms;
mod truncation;

pub use author::Author;
pub use cofferdam_internal_engine as engine;
use cofferdam_internal_gate::{Stopped, stopped};
pub use conversation::grants_of_agent;
pub use cost::Spent;
pub use harness::{Harness, Start};
pub use live::{Current, Live, LiveRun, Reading};
pub use progress::{Progress, Watcher};
pub use record::{UnrecordedCall, unrecorded_calls};
pub use replay::{Difference, Replay, Verdict, replay};
pub use session::{Report, Session};
pub use stats::{CallCounts, CallStats, Group, Stats, cost_since, for_each_cost, read_task_event, stats};
pub use telemetry::{INSTRUMENTS, Instrument, TELEMETRY_TARGET};
pub use terms::agent_terms;
