//! Endings, usage, failures within a stream, and what a provider wants back.

use super::*;
use crate::{Ending, ErrorKind, Usage};

#[test]
fn stop_reasons_are_open_strings() {
    for (provider, reason, expected) in [
        ("openai-chat", "length", Ending::CutOff),
        ("openai-chat", "content_filter", Ending::Refused),
        ("openai-chat", "novel", Ending::Done),
        ("openai", "max_output_tokens", Ending::CutOff),
        ("openai", "content_filter", Ending::Refused),
        ("openai", "novel", Ending::CutOff),
        ("anthropic", "max_tokens", Ending::CutOff),
        ("anthropic", "model_context_window_exceeded", Ending::CutOff),
        ("anthropic", "refusal", Ending::Refused),
        ("anthropic", "schema_enforcement_failed", Ending::Refused),
        ("anthropic", "novel", Ending::Done),
    ] {
        let events = [calling(provider, &[("x", "{}")]), ending(provider, reason, Value::Null)].concat();
        assert_eq!(reply(provider, &events).ending, expected, "{provider} {reason}");
    }
}

#[test]
fn a_refusal_keeps_its_words() {
    let message = item(json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }));
    for (provider, event) in [("openai", message), ("openai-chat", delta(json!({ "refusal": "No." })))] {
        let reply = reply(provider, &ended(provider, vec![event]));
        assert_eq!((reply.ending, reply.turn.text.as_str()), (Ending::Refused, "No."));
    }
}

#[test]
fn a_turn_that_reached_the_limit_is_cut_off_whatever_its_label() {
    let limited = Settings { max_output_tokens: Some(50), ..settings("vllm") };
    let used = |tokens| json!({ "prompt_tokens": 5, "completion_tokens": tokens });
    for (arguments, usage, expected) in [
        ("{}", used(50), Ending::CutOff),
        (r#"{"a":"#, Value::Null, Ending::CutOff),
        (r#"{"a":"#, used(49), Ending::Done),
        ("", Value::Null, Ending::Done),
    ] {
        let events = [calling("vllm", &[("x", "{}"), ("y", arguments)]), ending("vllm", "tool_calls", usage)].concat();
        assert_eq!(assemble(&limited, &events).unwrap().ending, expected, "{arguments}");
    }
}

#[test]
fn usage_is_counted_alike_for_every_provider() {
    let details = json!({ "cached_tokens": 40, "cache_write_tokens": 7 });
    let chat = json!({ "prompt_tokens": 100, "prompt_tokens_details": details, "completion_tokens": 10 });
    let gemini =
        json!({ "prompt_tokens": 100, "prompt_tokens_details": details, "completion_tokens": 2, "total_tokens": 110 });
    let responses = json!({ "input_tokens": 100, "input_tokens_details": details, "output_tokens": 10 });
    let expected = Some(Usage { input: 100, cached_input: 40, cache_write: 7, output: 10 });
    for (provider, usage) in [("openai-chat", chat), ("gemini", gemini), ("openai", responses)] {
        assert_eq!(reply(provider, &ending(provider, "", usage)).usage, expected, "{provider}");
    }
    let first = json!({ "input_tokens": 53, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 7 });
    let start = vec![json!({ "type": "message_start", "message": { "usage": first } })];
    let end = ending("anthropic", "end_turn", json!({ "input_tokens": null, "output_tokens": 10 }));
    assert_eq!(reply("anthropic", &[start, end].concat()).usage, expected);
}

#[test]
fn usage_that_is_not_reported_is_absent_and_not_zero() {
    for provider in PROVIDERS {
        assert_eq!(reply(provider, &ended(provider, saying(provider, "hi"))).usage, None);
    }
}

#[test]
fn an_error_within_a_stream_fails_the_reply() {
    let again = ErrorKind::Transient(None);
    let failed = |code| json!({ "type": "response.failed", "response": { "error": { "code": code, "message": "m" } } });
    for (provider, event, kind) in [
        ("anthropic", json!({ "type": "error", "error": { "type": "overloaded_error" } }), again),
        ("anthropic", json!({ "type": "error", "error": { "type": "invalid_request_error" } }), ErrorKind::Permanent),
        ("openai", failed("server_error"), again),
        ("openai", failed("context_length_exceeded"), ErrorKind::Overflow),
        ("openai", json!({ "type": "error", "code": "insufficient_quota" }), ErrorKind::Permanent),
        ("openrouter", json!({ "error": { "code": 502, "message": "m" } }), again),
        ("openrouter", json!({ "error": { "code": 402, "message": "m" } }), ErrorKind::Permanent),
        ("openrouter", json!({ "choices": [{ "finish_reason": "error" }] }), again),
        ("ollama", json!("{\"choices\":"), again),
    ] {
        let end = if provider == "openai" { vec![] } else { ending(provider, "", Value::Null) };
        let events = [saying(provider, "hi"), vec![event], end].concat();
        assert_eq!(assemble(&settings(provider), &events).unwrap_err().kind, kind, "{events:?}");
    }
}

#[test]
fn events_of_any_shape_cause_no_panic() {
    let odd = [json!(1), json!([[]]), json!({ "choices": 1, "usage": [] }), block(0, json!(1)), item(json!([]))];
    for provider in PROVIDERS {
        for event in &odd {
            _ = assemble(&settings(provider), &ended(provider, vec![event.clone()]));
        }
    }
}

fn thinking_turn() -> Turn {
    let events = vec![
        block(0, json!({ "type": "thinking", "thinking": "" })),
        block_delta(0, json!({ "type": "thinking_delta", "thinking": "hidden " })),
        block_delta(0, json!({ "type": "thinking_delta", "thinking": "thought" })),
        block_delta(0, json!({ "type": "signature_delta", "signature": "sig" })),
        block(1, json!({ "type": "text", "text": "One. " })),
        block(2, json!({ "type": "redacted_thinking", "data": "hidden" })),
        block(3, json!({ "type": "text", "text": "" })),
        block(4, json!({ "type": "text", "text": "Two." })),
    ];
    reply("anthropic", &ended("anthropic", [events, calling("anthropic", &[("x", "{}")])].concat())).turn
}

#[test]
fn thinking_blocks_go_back_unchanged_and_in_order() {
    let turn = thinking_turn();
    assert_eq!(turn.text, "One. Two.");
    let expected = json!([
        { "type": "thinking", "thinking": "hidden thought", "signature": "sig" },
        { "type": "text", "text": "One. " },
        { "type": "redacted_thinking", "data": "hidden" },
        { "type": "text", "text": "Two." },
        { "type": "tool_use", "id": "x", "name": "tool", "input": {} },
    ]);
    assert_eq!(sent("anthropic", &conversation([turn]))[1]["content"], expected);
}

#[test]
fn a_turn_that_the_harness_changed_is_sent_as_changed() {
    let turn = Turn { text: "Cut".into(), calls: vec![], ..thinking_turn() };
    let blocks = sent("anthropic", &conversation([turn]))[1]["content"].take();
    assert_eq!(blocks.as_array().unwrap()[1..], [json!({ "type": "text", "text": "Cut" })]);
}

#[test]
fn opaque_blocks_go_only_to_the_model_that_made_them() {
    let messages = conversation([thinking_turn()]);
    for model in ["anthropic/other", "openai/m", "openai-chat/m"] {
        let settings = Settings { model: model.into(), ..Settings::default() };
        let body = request(&settings, Prompt { messages: &messages, ..Prompt::default() }).to_string();
        assert!(!body.contains("hidden") && body.contains("One. Two."), "{body}");
    }
}

#[test]
fn reasoning_items_go_back_unchanged_and_in_order() {
    let content = json!([{ "type": "output_text", "text": "Looking.", "annotations": [] }]);
    let items = [
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "a" }),
        json!({ "type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": content }),
        json!({ "type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "b" }),
        json!({ "type": "function_call", "id": "fc_1", "call_id": "x", "name": "f", "arguments": "{}" }),
    ];
    let turn = reply("openai", &ended("openai", items.clone().map(item).into())).turn;
    assert_eq!(sent("openai", &conversation([turn])).as_array().unwrap()[1..5], items);
}

#[test]
fn nothing_that_refers_to_a_stored_item_goes_back() {
    let items = [
        json!({ "type": "reasoning", "id": "rs_1", "summary": [] }),
        json!({ "type": "function_call", "id": "fc_1", "call_id": "x", "name": "f", "arguments": "{}" }),
    ];
    assert_eq!(reply("openai", &ended("openai", items.map(item).into())).turn.opaque, None);
}

#[test]
fn reasoning_content_and_unknown_fields_of_a_call_go_back_unchanged() {
    let function = json!({ "name": "f", "arguments": "{}" });
    let call = json!({ "id": "x", "type": "function", "function": function, "extra_content": { "google": 1 } });
    let detail = |text, signature| json!([{ "type": "reasoning.text", "text": text, "signature": signature }]);
    let events = vec![
        delta(json!({ "reasoning_content": "a", "reasoning_details": detail("a", "") })),
        delta(json!({ "reasoning_content": "b", "reasoning_details": detail("b", "sig"), "tool_calls": [call] })),
    ];
    let turn = reply("gemini", &ended("gemini", events)).turn;
    let expected = json!({
        "role": "assistant",
        "content": null,
        "tool_calls": [call],
        "reasoning_content": "ab",
        "reasoning_details": detail("ab", "sig"),
    });
    assert_eq!(sent("gemini", &conversation([turn]))[1], expected);
}
