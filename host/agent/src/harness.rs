//! The entry to the crate: it opens the run of an agent, and claims runs so that one process drives each.

use std::sync::Arc;

use cofferdam_internal_config::ConfigError;
use cofferdam_internal_engine::{Chat, EngineError};
use cofferdam_internal_gate::{Caller, Claim, Filter, Gate, OpenError, TRIAL_PREFIX, misused};
use cofferdam_internal_policy::{Reason, Status};
use serde_json::Value;

use crate::config::{DEFAULT, Settings};
use crate::conversation::{Conversation, History, unknown_run};
use crate::crew::Crew;
use crate::environment::Environment;
use crate::guideline_store::Store;
use crate::session::{Session, SessionOptions};
use crate::{Stopped, stopped};

/// A gate, and the models that may propose calls to it.
pub struct Harness {
    /// The only way to a tool.
    pub gate: Arc<Gate>,
    pub(crate) environment: Arc<Environment>,
}

/// How a new run begins.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The agent, and the role if the agent has none.
    pub caller: Caller,
    /// A label for `stats`.
    pub task_type: Option<String>,
    /// A JSON Schema that each answer has to fit.
    pub schema: Option<Value>,
}

impl Harness {
    /// Reads the part of the gate's config that is about models.
    ///
    /// # Errors
    /// The first fault, with its line.
    pub fn new(gate: Arc<Gate>) -> Result<Arc<Self>, ConfigError> {
        Ok(Self::of(Environment::new(gate)?))
    }

    /// A harness for the files as they are now, with the same supplied models.
    pub(crate) fn reopen(&self) -> Result<Arc<Self>, OpenError> {
        Ok(Self::of(self.environment.succeeded_by(self.gate.reopen()?.into())?))
    }

    pub(crate) fn of(environment: Environment) -> Arc<Self> {
        Arc::new(Self { gate: environment.gate.clone(), environment: environment.into() })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.environment.settings
    }

    /// The guidelines of the workspace.
    pub fn guidelines(&self) -> &Store {
        &self.environment.guidelines
    }

    /// The role that the config gives an agent, or the default agent.
    pub fn role_of(&self, agent: Option<&str>) -> Option<String> {
        self.settings().agent(agent.unwrap_or(DEFAULT)).ok()?.role.map(toml::Spanned::into_inner)
    }

    /// Makes `chat` the model `host/NAME`, for sessions that open from now on.
    pub fn supply(&self, name: &str, chat: Arc<dyn Chat>) {
        self.environment.supply(name, chat);
    }

    /// Asks each engine of the config for one word. Gives its name, and its model or why that does not answer.
    pub async fn try_engines(&self) -> Vec<(&str, Result<String, Stopped>)> {
        let attempt = async |name| {
            let model = self.environment.model(name)?;
            let failed = |error: EngineError| {
                stopped(Status::Error, Reason::Engine, format!("{}; see {}", error.message, model.table))
            };
            model.answers().await.map(|()| model.name.clone()).map_err(failed)
        };
        let names = || self.settings().engines.keys().map(String::as_str);
        names().zip(futures::future::join_all(names().map(attempt)).await).collect()
    }

    /// Opens a new run.
    ///
    /// # Errors
    /// The agent, its engine, its role or a context file cannot be used, or the run exists.
    pub async fn start(&self, Start { caller, task_type, schema }: Start) -> Result<Session, Stopped> {
        let name = caller.agent.clone().unwrap_or_else(|| DEFAULT.into());
        let agent = self.settings().agent(&name).map_err(misused)?;
        let role = agent.role_with(&name, caller.role)?;
        let is_named = caller.run.is_some();
        let run = self.gate.run(Caller { role, agent: Some(name.clone()), run: caller.run })?;
        let claim = self.claim(run.id())?;
        is_named.then(|| self.check_unused(run.id())).transpose()?;
        let options = SessionOptions {
            task_type,
            schema,
            claim: Some(claim),
            ..SessionOptions::new(name, agent, run, Conversation::default())
        };
        Session::open(&self.environment, options).await.map_err(|(refused, _)| refused)
    }

    /// Takes over a run, with the agent and the role that it had, under today's config.
    ///
    /// # Errors
    /// There is no such run, another process has it, or its agent or engine cannot be used.
    pub async fn resume(&self, id: &str) -> Result<Session, Stopped> {
        let claim = self.claim(id)?;
        let mut history = History::read(self.gate.ledger(), id)?;
        let conversation = history.threads.remove("").ok_or_else(|| unknown_run(id))?;
        let name = conversation.setup.agent.clone();
        let agent = self.settings().agent(&name).map_err(misused)?;
        let run = self.gate.run(agent.resuming_caller(&name, id, conversation.role.clone()))?;
        let task_type = conversation.setup.task_type.clone();
        let options = SessionOptions {
            task_type,
            claim: Some(claim),
            crew: Crew::new(history),
            ..SessionOptions::new(name, agent, run, conversation)
        };
        Session::open(&self.environment, options).await.map_err(|(refused, _)| refused)
    }

    /// Plain calls may have used the id, but no agent or flow.
    pub(crate) fn check_unused(&self, run: &str) -> Result<(), Stopped> {
        for (kind, command) in [("flow", "flow resume"), ("agent", "run --resume")] {
            if self.gate.ledger().before_last(&Filter::of_run(run, &[kind]), 0)? > 0 {
                return Err(misused(format!(
                    "there is a run `{run}` already; pick another id, or go on with `cofferdam {command} {run}`"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn claim(&self, run: &str) -> Result<Claim, Stopped> {
        if run.starts_with(TRIAL_PREFIX) && !self.gate.is_trial() {
            return Err(misused(format!(
                "a run whose id starts with `{TRIAL_PREFIX}` is an eval's trial, which never runs in the real workspace"
            )));
        }
        let busy = || {
            stopped(
                Status::Conflict,
                Reason::Busy,
                format!("run {run} is being driven by another process; wait for it, or stop it"),
            )
        };
        cofferdam_internal_text::is_name(run).then_some(()).ok_or_else(|| unknown_run(run))?;
        self.gate.claim_run(run)?.ok_or_else(busy)
    }
}
