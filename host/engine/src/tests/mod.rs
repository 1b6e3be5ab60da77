//! Promises that hold across the protocols, and what the tests of them share.

mod calls;
mod embed_local;
mod embed_remote;
mod http;
mod replies;
mod requests;
mod server;
mod settings;

use serde_json::{Value, json};

use crate::presets::Protocol;
use crate::stream::Assembly;
use crate::{Call, CallResult, EngineError, Message, Prompt, Reply, Settings, Turn, anthropic, completions, responses};

const PROVIDERS: [&str; 3] = ["openai-chat", "openai", "anthropic"];

fn settings(provider: &str) -> Settings {
    Settings { model: format!("{provider}/m"), ..Settings::default() }
}

fn request(settings: &Settings, prompt: Prompt<'_>) -> Value {
    serde_json::from_str(&settings.resolve().unwrap().0.request(prompt).unwrap()).unwrap()
}

/// The history as it is sent.
fn sent(provider: &str, messages: &[Message]) -> Value {
    let body = request(&settings(provider), Prompt { messages, ..Prompt::default() });
    body.get("messages").unwrap_or(&body["input"]).clone()
}

fn assemble(settings: &Settings, events: &[Value]) -> Result<Reply, EngineError> {
    fn run<A: Assembly>(events: &[Value]) -> Result<crate::draft::Draft, EngineError> {
        let mut assembly = A::default();
        events.iter().try_for_each(|event| assembly.feed(&data(event), &|_| {}))?;
        assembly.finish()
    }
    let target = settings.resolve().unwrap().0;
    let draft = match target.preset.protocol {
        Protocol::Responses => run::<responses::Items>(events),
        Protocol::Anthropic => run::<anthropic::Blocks>(events),
        Protocol::Completions(_) => run::<completions::Chunks>(events),
    };
    draft?.finish(&target.origin, target.limit)
}

fn reply(provider: &str, events: &[Value]) -> Reply {
    assemble(&settings(provider), events).unwrap()
}

fn data(event: &Value) -> String {
    event.as_str().map_or_else(|| event.to_string(), Into::into)
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

/// The events that say `text`, with none that ends the reply.
fn saying(provider: &str, text: &str) -> Vec<Value> {
    vec![match provider {
        "openai" => json!({ "type": "response.output_text.delta", "delta": text }),
        "anthropic" => block(0, json!({ "type": "text", "text": text })),
        _ => delta(json!({ "content": text })),
    }]
}

/// The events that call `tool` once for each id and text of arguments, with none that ends the reply.
fn calling(provider: &str, calls: &[(&str, &str)]) -> Vec<Value> {
    let events = calls.iter().enumerate().flat_map(|(index, (id, arguments))| match provider {
        "openai" => {
            vec![item(json!({ "type": "function_call", "call_id": id, "name": "tool", "arguments": arguments }))]
        }
        "anthropic" => vec![
            block(index + 10, json!({ "type": "tool_use", "id": id, "name": "tool", "input": {} })),
            block_delta(index + 10, json!({ "type": "input_json_delta", "partial_json": arguments })),
        ],
        _ => {
            let function = json!({ "name": "tool", "arguments": arguments });
            vec![delta(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }))]
        }
    });
    events.collect()
}

/// The events that end a reply. For Responses, a reason that is not empty is why it is incomplete.
fn ending(provider: &str, reason: &str, usage: Value) -> Vec<Value> {
    match provider {
        "openai" if reason.is_empty() => vec![json!({ "type": "response.completed", "response": { "usage": usage } })],
        "openai" => {
            vec![json!({ "type": "response.incomplete", "response": { "incomplete_details": { "reason": reason } } })]
        }
        "anthropic" => vec![
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ],
        _ => vec![json!({ "choices": [{ "finish_reason": reason }] }), json!({ "usage": usage }), json!("[DONE]")],
    }
}

fn ended(provider: &str, events: Vec<Value>) -> Vec<Value> {
    [events, ending(provider, "", Value::Null)].concat()
}

fn item(item: Value) -> Value {
    json!({ "type": "response.output_item.done", "item": item })
}

fn block(index: usize, block: Value) -> Value {
    json!({ "type": "content_block_start", "index": index, "content_block": block })
}

fn block_delta(index: usize, delta: Value) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": delta })
}

fn user(text: &str) -> Message {
    Message::User(text.into())
}

fn turn_calling(id: &str, name: &str) -> Turn {
    Turn {
        calls: vec![Call { id: id.into(), name: name.into(), arguments: json!({}), broken: None }],
        ..Turn::default()
    }
}

/// A question, then each turn with the results of its calls.
fn conversation(turns: impl IntoIterator<Item = Turn>) -> Vec<Message> {
    let answered = turns.into_iter().flat_map(|turn| {
        let results =
            turn.calls.iter().map(|call| CallResult { id: call.id.clone(), text: "ok".into(), is_error: false });
        let results = Message::Results(results.collect());
        // A turn comes back from the ledger, so it must survive being stored.
        [Message::Model(serde_json::from_value(json!(turn)).unwrap()), results]
    });
    [user("go")].into_iter().chain(answered).collect()
}
