//! Conversations within a run: the steps of a flow, and the specialists of a manager. Each has its own role. All are one
//! run to the gate, so whatever one has read labels them all, and they draw on the budgets of all above them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_internal_engine::ToolSpec;

use parking_lot::Mutex;
use serde_json::json;

use crate::budget::SharedBudget;
use crate::config::Agent;
use crate::conversation::{Conversation, History};
use crate::cost::Spent;
use crate::record::DELEGATE;

/// What a conversation shares with those above it.
#[derive(Clone, Default)]
pub(crate) struct Crew {
    /// The conversations that no session has at the moment.
    idle: Arc<Mutex<History>>,
    /// Of the flow and of each manager above, outermost first.
    pub(crate) shared_budgets: Vec<Arc<SharedBudget>>,
    /// How many more times work may be handed down.
    pub(crate) depth_left: Option<u32>,
    /// What the user, or the flow's own text, has asked for. No model has written any of it.
    pub(crate) users_words: Arc<str>,
}

impl Crew {
    pub(crate) fn new(history: History) -> Self {
        Self { idle: Arc::new(history.into()), ..Self::default() }
    }

    /// The crew of those who draw on `shared` too.
    pub(crate) fn within(mut self, shared: &Arc<SharedBudget>) -> Self {
        self.shared_budgets.push(shared.clone());
        self.depth_left = self.depth_left.into_iter().chain(shared.budget.depth()).min();
        self
    }

    /// What the conversations below `thread` have used: those begun after the event `since`, and all.
    pub(crate) fn spent_below(&self, thread: &str, since: i64) -> (Spent, Spent) {
        self.idle.lock().spent_in(&format!("{thread}/"), since)
    }

    pub(crate) fn with_depth(self, left: u32) -> Self {
        Self { depth_left: Some(left), ..self }
    }

    pub(crate) fn with_users_words(self, words: &str) -> Self {
        Self { users_words: words.into(), ..self }
    }

    /// Takes the conversation of `thread` for a session. It is empty if the thread is new.
    pub(crate) fn take(&self, thread: &str) -> Conversation {
        self.idle.lock().threads.remove(thread).unwrap_or_default()
    }

    pub(crate) fn put_back(&self, thread: String, conversation: Conversation) {
        self.idle.lock().threads.insert(thread, conversation);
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
