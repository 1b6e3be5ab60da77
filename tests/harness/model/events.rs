//! Writes a reply as the events of each protocol.

use serde_json::{Value, json};

use super::{Protocol, Say};

struct Turn<'a> {
    text: &'a str,
    /// Each with its id, name and arguments.
    calls: Vec<(String, &'a str, &'a str)>,
    is_cut_off: bool,
}

/// `number` is the turn's place in its conversation, which makes its call ids distinct and repeatable.
pub(super) fn write(protocol: Protocol, say: &Say, number: usize) -> String {
    let (text, calls) = match say {
        Say::Text(text) => (text.as_str(), &[][..]),
        Say::Calls(calls) => ("", &calls[..]),
        Say::CutOff(calls) if !calls.is_empty() => ("", &calls[..]),
        _ => ("The answer is", &[][..]),
    };
    let calls = calls.iter().enumerate();
    let calls = calls.map(|(index, (name, arguments))| (format!("call_{number}_{index}"), &**name, &**arguments));
    let turn = Turn { text, calls: calls.collect(), is_cut_off: matches!(say, Say::CutOff(_)) };
    let (mut events, closing) = match protocol {
        Protocol::Completions => completions(&turn),
        Protocol::Responses => responses(&turn),
        Protocol::Messages => messages(&turn),
    };
    if !matches!(say, Say::Truncated) {
        events.extend(closing);
    }
    events.iter().map(frame).collect()
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

/// Up to three.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.chars().collect();
    characters.chunks(characters.len().div_ceil(3).max(1)).map(String::from_iter).collect()
}

/// The events of the content, and those that close the reply.
type Events = (Vec<Value>, Vec<Value>);

fn completions(turn: &Turn<'_>) -> Events {
    let chunk =
        |delta, reason: Option<&str>| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] });
    let mut deltas = vec![json!({ "role": "assistant", "content": null })];
    deltas.extend(pieces(turn.text).iter().map(|piece| json!({ "content": piece })));
    for (index, (id, name, arguments)) in turn.calls.iter().enumerate() {
        let start =
            json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } });
        let rest =
            pieces(arguments).into_iter().map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        deltas.extend([start].into_iter().chain(rest).map(|fragment| json!({ "tool_calls": [fragment] })));
    }
    let done = if turn.calls.is_empty() { "stop" } else { "tool_calls" };
    let usage = json!({
        "prompt_tokens": 100,
        "prompt_tokens_details": { "cached_tokens": 40 },
        "completion_tokens": 10,
        "total_tokens": 110,
    });
    let last = chunk(json!({}), Some(if turn.is_cut_off { "length" } else { done }));
    let closing = vec![last, json!({ "choices": [], "usage": usage }), json!("[DONE]")];
    (deltas.into_iter().map(|delta| chunk(delta, None)).collect(), closing)
}

fn responses(turn: &Turn<'_>) -> Events {
    let mut events = vec![json!({ "type": "response.created", "response": { "status": "in_progress" } })];
    let mut output = Vec::new();
    let mut add = |mut item: Value, field: &str, (empty, full): (Value, Value), delta: &str, text: &str| {
        let index = output.len();
        item[field] = empty;
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": item }));
        events.extend(pieces(text).iter().map(|piece| json!({ "type": delta, "output_index": index, "delta": piece })));
        item[field] = full;
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        output.push(item);
    };
    if !turn.text.is_empty() {
        let content = (json!([]), json!([{ "type": "output_text", "text": turn.text, "annotations": [] }]));
        add(
            json!({ "type": "message", "role": "assistant" }),
            "content",
            content,
            "response.output_text.delta",
            turn.text,
        );
    }
    for (id, name, arguments) in &turn.calls {
        let item = json!({ "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name });
        add(item, "arguments", (json!(""), json!(arguments)), "response.function_call_arguments.delta", arguments);
    }
    let status = if turn.is_cut_off { "incomplete" } else { "completed" };
    let response = json!({
        "status": status,
        "incomplete_details": turn.is_cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "output": output,
        "usage": { "input_tokens": 100, "input_tokens_details": { "cached_tokens": 40 }, "output_tokens": 10 },
    });
    (events, vec![json!({ "type": format!("response.{status}"), "response": response })])
}

fn messages(turn: &Turn<'_>) -> Events {
    let usage = json!({ "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1 });
    let mut events = vec![json!({ "type": "message_start", "message": { "content": [], "usage": usage } })];
    let text =
        (!turn.text.is_empty()).then(|| (json!({ "type": "text", "text": "" }), "text_delta", "text", turn.text));
    let calls = turn.calls.iter().map(|(id, name, arguments)| {
        let block = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
        (block, "input_json_delta", "partial_json", *arguments)
    });
    for (index, (block, kind, field, content)) in text.into_iter().chain(calls).enumerate() {
        let delta =
            |piece| json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, field: piece } });
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(pieces(content).into_iter().map(delta));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let done = if turn.calls.is_empty() { "end_turn" } else { "tool_use" };
    let delta = json!({ "stop_reason": if turn.is_cut_off { "max_tokens" } else { done } });
    let last = json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 10 } });
    (events, vec![last, json!({ "type": "message_stop" })])
}
