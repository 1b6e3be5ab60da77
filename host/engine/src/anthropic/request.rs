//! The headers and the body of a request.

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use serde::Serialize;
use serde_json::{Value, json};

use crate::chat::{Prompt, ToolSpec};
use crate::history::{Entry, Outcome, Part, entries, is_plain};
use crate::json::{Fields, with_fields, with_tools};
use crate::schema;

/// The current version has no `temperature`. The one before has, and takes its key in a header of its own.
pub(crate) fn with_headers(request: RequestBuilder, key: Option<&str>, has_temperature: bool) -> RequestBuilder {
    let request = request.header("anthropic-version", if has_temperature { "2023-06-01" } else { "2026-10-21" });
    match key.map(|key| (key, HeaderValue::from_str(key))) {
        Some((_, Ok(mut value))) if has_temperature => {
            value.set_sensitive(true);
            request.header("x-api-key", value)
        }
        Some((key, _)) => request.bearer_auth(key),
        None => request,
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Fields,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

pub(crate) fn write(mut body: Value, prompt: Prompt<'_>, origin: &str) -> serde_json::Result<String> {
    let mut system = prompt.system.to_owned();
    if let Some(schema) = prompt.schema {
        match schema::closed(schema) {
            Some(schema) => body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema }),
            None => system = schema::in_words(&system, schema),
        }
    }
    let mut system: Vec<_> =
        Some(system.as_str()).filter(|text| !text.trim().is_empty()).map(text).into_iter().collect();
    let tools = prompt.tools.iter();
    let mut tools: Vec<_> = tools
        .map(|ToolSpec { name, description, input_schema }| Tool {
            name,
            description,
            input_schema,
            cache_control: None,
        })
        .collect();
    let mut messages = messages(prompt, origin);
    if body.get("cache_control").is_none() {
        // One mark ends what all runs of an agent share, one ends this request, and one ends the request before: the
        // provider looks back only 20 blocks from a mark, and a turn with many calls has more.
        let users = messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2);
        let ends = users.filter_map(|(_, blocks)| blocks.last_mut());
        let mark = || json!({ "type": "ephemeral" });
        system.last_mut().into_iter().chain(ends).for_each(|block| block["cache_control"] = mark());
        if let (true, Some(tool)) = (system.is_empty(), tools.last_mut()) {
            tool.cache_control = Some(mark());
        }
    }
    if !system.is_empty() {
        body["system"] = system.into();
    }
    let message =
        |(role, blocks): (&str, Vec<_>)| Value::from_iter([("role", role.into()), ("content", Value::Array(blocks))]);
    body["messages"] = messages.into_iter().map(message).collect();
    with_tools(body, tools)
}

/// Each role with its blocks. Roles alternate, so results and the text that follows them share a message.
fn messages(prompt: Prompt<'_>, origin: &str) -> Vec<(&'static str, Vec<Value>)> {
    let mut messages: Vec<(_, Vec<_>)> = Vec::new();
    for entry in entries(prompt.messages, origin, is_plain) {
        let (role, blocks) = match entry {
            Entry::User(said) => ("user", vec![text(&said)]),
            Entry::Model(parts) => ("assistant", parts.into_iter().map(block).collect()),
            Entry::Results(results) => ("user", results.iter().map(result).collect()),
        };
        match messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    messages
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn block(part: Part<'_>) -> Value {
    match part {
        Part::Kept(block) => block.into(),
        Part::Text(said, _) => text(said),
        Part::Call { id, name, arguments, fields } => {
            with_fields(json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }), fields)
        }
    }
}

fn result(result: &Outcome<'_>) -> Value {
    json!({ "type": "tool_result", "tool_use_id": result.id, "content": result.text, "is_error": result.is_error })
}
