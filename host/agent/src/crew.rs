//! Conversations within a run: the steps of a flow, and the specialists of a manager. Each has its own role. All are one
//! run to the gate, so whatever one has read labels them all, and they draw on the budgets of all above them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_internal_engine::ToolSpec;
use cofferdam_internal_gate::{CancellationToken, Outcome, Run};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Stopped;
use crate::budget::Pool;
use crate::config::{Agent, Settings};
use crate::conversation::{Conversation, History};
use crate::cost::Spent;
use crate::harness::Harness;
use crate::session::{Opening, Session, Watcher};

/// No plugin's tool can have this name, since theirs hold a `_`.
pub(crate) const DELEGATE: &str = "delegate";
/// The agent's name in the records of a completion with no tools.
pub(crate) const COMPLETER: &str = "llm";

/// What a conversation shares with those above it.
#[derive(Clone, Default)]
pub(crate) struct Team {
    /// The conversations that no session has at the moment.
    resting: Arc<Mutex<History>>,
    /// Of the flow and of each manager above, outermost first.
    pub(crate) pools: Vec<Arc<Pool>>,
    /// How many more times work may be handed down.
    pub(crate) depth_left: Option<u32>,
}

/// One task for a conversation of its own.
pub(crate) struct Assignment {
    pub(crate) thread: String,
    /// Absent for a completion with no tools.
    pub(crate) name: Option<String>,
    pub(crate) agent: Agent,
    pub(crate) task: String,
    pub(crate) task_type: Option<String>,
    pub(crate) schema: Option<Value>,
    pub(crate) watch: Watcher,
}

/// How an assignment has ended.
pub(crate) struct Delivery {
    pub(crate) outcome: Outcome,
    /// Whether its answer is the ledger's copy, and lacks personal data.
    pub(crate) is_masked: bool,
    /// Whether it had ended before, and the model has added nothing.
    pub(crate) is_old: bool,
}

impl Team {
    pub(crate) fn new(history: History) -> Self {
        Self { resting: Arc::new(history.into()), ..Self::default() }
    }

    /// The team of those who draw on `pool` too.
    pub(crate) fn within(mut self, pool: &Arc<Pool>) -> Self {
        self.pools.push(pool.clone());
        self.depth_left = self.depth_left.into_iter().chain(pool.budget.depth()).min();
        self
    }

    /// What the conversations below `thread` have used: those begun after the event `since`, and all.
    pub(crate) fn spent_below(&self, thread: &str, since: i64) -> (Spent, Spent) {
        self.resting.lock().spent_in(&format!("{thread}/"), since)
    }

    pub(crate) fn with_depth(self, left: u32) -> Self {
        Self { depth_left: Some(left), ..self }
    }

    /// Starts the assignment or goes on with it.
    pub(crate) async fn assign(
        &self,
        harness: &Arc<Harness>,
        run: &Run,
        assignment: Assignment,
        stop: &CancellationToken,
    ) -> Result<Delivery, Stopped> {
        self.attempt(harness, run, assignment, false, stop).await
    }

    /// With `follows_up`, a conversation that has ended on an unusable answer is asked for another.
    pub(crate) async fn attempt(
        &self,
        harness: &Arc<Harness>,
        run: &Run,
        assignment: Assignment,
        follows_up: bool,
        stop: &CancellationToken,
    ) -> Result<Delivery, Stopped> {
        let Assignment { thread, name, agent, task, task_type, schema, watch } = assignment;
        let own_role = agent.role.as_ref().map(|role| role.get_ref().as_str());
        let run = harness.gate.beside(run, own_role.or(run.role()), name.as_deref());
        let conversation = self.resting.lock().threads.remove(&thread).unwrap_or_default();
        let message =
            conversation.context.is_empty().then_some(task).or(conversation.follow_up().filter(|_| follows_up));
        let (is_bare, ended_after) = (name.is_none(), conversation.has_ended.then_some(conversation.run.steps));
        let opening = Opening::new(name.unwrap_or(COMPLETER.into()), agent, run, conversation);
        let opening = Opening { thread: thread.clone(), task_type, schema, is_bare, team: self.clone(), ..opening };
        let rest = |conversation: Conversation| _ = self.resting.lock().threads.insert(thread.clone(), conversation);
        let mut session = Session::open(harness, opening)
            .await
            .map_err(|(refused, conversation)| (rest(*conversation), refused).1)?;
        session.watch(watch);
        let outcome = session.go(message, stop).await.outcome;
        let conversation = session.into_conversation();
        let is_masked = conversation.open.as_ref().is_some_and(|turn| turn.is_masked);
        let is_old = ended_after == Some(conversation.run.steps);
        rest(conversation);
        Ok(Delivery { outcome, is_masked, is_old })
    }
}

/// How a manager hands a task to one of `specialists`.
pub(crate) fn delegate_tool(specialists: &BTreeMap<String, Agent>) -> ToolSpec {
    let line = |(name, agent): (&String, &Agent)| {
        format!("\n- {name}{}", agent.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default())
    };
    let properties = json!({
        "agent": { "type": "string", "enum": specialists.keys().collect::<Vec<_>>() },
        "task": { "type": "string", "description": "All that the specialist needs to know, since it sees nothing else" },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["agent", "task"], "additionalProperties": false });
    ToolSpec {
        name: DELEGATE.into(),
        description: format!(
            "Gives a task to a specialist, and returns its answer. The specialists are:{}",
            specialists.iter().map(line).collect::<String>()
        ),
        input_schema: schema.as_object().cloned().unwrap_or_default(),
    }
}

impl Settings {
    pub(crate) fn specialists_of(&self, manager: &Agent) -> BTreeMap<String, Agent> {
        manager
            .specialists
            .iter()
            .filter_map(|name| Some((name.to_string(), self.agent(name.get_ref()).ok()?)))
            .collect()
    }
}
