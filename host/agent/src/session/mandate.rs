//! Has a model name the tools that its task needs. The request shows it nothing that a stranger can have written: no
//! result, no context file, no guideline, and after untrusted input no other model's words.

use std::sync::Arc;

use cofferdam_internal_engine::{Message, Prompt, ToolSpec};
use cofferdam_internal_gate::{Binds, CancellationToken};
use cofferdam_internal_text::shorten;
use serde_json::{Value, json};

use super::Session;
use crate::Stopped;
use crate::context::BYTES_PER_TOKEN;
use crate::model::IfUnreadable;
use crate::progress::{Progress, Watcher};
use crate::record::DELEGATE;
use crate::record::{Mandate, Record, Step};

/// How many of the user's messages the request shows, from the newest back.
const MAX_MESSAGES: usize = 10;
const MAX_DESCRIPTION: usize = 300;
/// The most patterns that the gate takes at once.
const MAX_TOOLS: usize = 1000;

impl Session {
    /// What the user has asked for, in at most about half of the model's window.
    pub(super) fn users_words(&self) -> String {
        if !self.thread.is_empty() {
            return self.crew.users_words.to_string();
        }
        let own = self.conversation.tasks.iter().filter(|(_, vouches)| *vouches == Some(true));
        let newest = Vec::from_iter(own.rev().take(MAX_MESSAGES));
        let share = self.room_for_words() / newest.len().max(1);
        Vec::from_iter(newest.iter().rev().map(|(text, _)| shorten(text, share))).join("\n\n")
    }

    fn room_for_words(&self) -> usize {
        (self.window() as usize / 2).saturating_mul(BYTES_PER_TOKEN)
    }

    /// Settles the mandate for the newest task, if that is due. Says whether it took a step.
    pub(super) async fn name_mandate(&mut self, stop: &CancellationToken) -> Result<bool, Stopped> {
        let (gate, named) = (&self.environment.gate, self.conversation.mandated_tasks);
        let is_due = if self.thread.is_empty() { named < self.conversation.tasks.len() } else { named == 0 };
        let (Some(instructions), true) = (&self.mandate_instructions, is_due) else { return Ok(false) };
        let offered = self.conversation.context.role_tools().iter();
        let (tools, words) = (Vec::from_iter(offered.filter(|tool| tool.name != DELEGATE)), self.words_to_show()?);
        if tools.is_empty() || words.trim().is_empty() {
            gate.add_mandate(&self.run, Binds::Agent, &[])?;
            return Ok(false);
        }
        let Step { model, turn, usage, estimated, cost, .. } =
            self.ask_for_tools(&system_prompt(instructions, &tools), &words, stop).await?;
        let tools = named_tools(&turn.text, &tools);
        // The gate is told first, so that no crash leaves a record of a mandate which does not hold.
        for part in tools.chunks(MAX_TOOLS).chain([&[][..]]) {
            gate.add_mandate(&self.run, Binds::Agent, part)?;
        }
        self.record(Record::Mandate(Mandate { model, tools, usage, estimated, cost }))?;
        Ok(true)
    }

    /// Empty if the model may add nothing to the mandate.
    fn words_to_show(&self) -> Result<String, Stopped> {
        let tasks = &self.conversation.tasks;
        if self.thread.is_empty() {
            return Ok(if matches!(tasks.last(), Some((_, Some(true)))) { self.users_words() } else { String::new() });
        }
        Ok(match tasks.first() {
            Some((brief, _)) if !self.environment.gate.labels_of(&self.run)?.untrusted => brief.clone(),
            _ => self.users_words(),
        })
    }

    async fn ask_for_tools(&self, system: &str, words: &str, stop: &CancellationToken) -> Result<Step, Stopped> {
        let names = json!({ "type": "array", "items": { "type": "string" } });
        let schema = json!({ "type": "object", "properties": { "tools": names }, "required": ["tools"], "additionalProperties": false });
        let words = shorten(words, self.room_for_words());
        let (tokens, quiet): (_, Watcher) = (((system.len() + words.len()) / BYTES_PER_TOKEN) as u64, Arc::new(|_| {}));
        let prompt = Prompt { system, messages: &[Message::User(words.into())], tools: &[], schema: Some(&schema) };
        (self.watch)(Progress::Thinking);
        tokio::select! {
            biased;
            () = stop.cancelled() => Err(self.cancelled()),
            asked = self.model.complete(prompt, tokens, IfUnreadable::Retry, &self.lost, &self.task, &quiet) => {
                asked.map_err(|error| self.engine_failed(&error))
            }
            killed = self.environment.gate.killed(&self.run) => Err(killed),
        }
    }
}

fn system_prompt(instructions: &str, tools: &[&ToolSpec]) -> String {
    let line = |tool: &&ToolSpec| {
        format!("- {}: {}\n", tool.name, shorten(&tool.description, MAX_DESCRIPTION).replace('\n', " "))
    };
    let mut prompt = format!(
        "Do not carry out the user's task. Name the tools that an agent needs for it: its mandate. Reply with a JSON object \
         whose \"tools\" lists their names, and leave out every tool that the task does not call for. The tools are:\n{}",
        tools.iter().map(line).collect::<String>()
    );
    if !instructions.trim().is_empty() {
        prompt += &format!("\nThe agent has these instructions:\n{}", instructions.trim());
    }
    prompt
}

/// An answer that cannot be read names none.
fn named_tools(answer: &str, tools: &[&ToolSpec]) -> Vec<String> {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.trim_start_matches("json").strip_suffix("```"));
    let answer: Value = serde_json::from_str(fenced.unwrap_or(answer)).unwrap_or_default();
    let names = answer.get("tools").unwrap_or(&answer).as_array().map_or(&[][..], Vec::as_slice);
    tools.iter().map(|tool| tool.name.clone()).filter(|tool| names.iter().any(|name| name == tool)).collect()
}
