//! Calls, however a server breaks them up.

use super::*;
use crate::ErrorKind;

/// Each fragment is an index, an id, a name and arguments. Each call is given as its name and its arguments.
fn assembled(fragments: &[(Option<u64>, &str, &str, &str)]) -> Vec<String> {
    let events = fragments.iter().map(|(index, id, name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments });
        delta(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }))
    });
    let calls = reply("vllm", &ended("vllm", events.collect())).turn.calls;
    let show = |call: &Call| {
        format!("{}{}", call.name, call.broken.as_ref().map_or(call.arguments.to_string(), |_| "!".into()))
    };
    calls.iter().map(show).collect()
}

const ZERO: Option<u64> = Some(0);
const BOTH: [&str; 2] = [r#"f{"a":1}"#, r#"f{"a":2}"#];

#[test]
fn interleaved_calls_are_told_apart_by_index_or_by_id() {
    let one = Some(1);
    let by_index =
        [(ZERO, "x", "f", r#"{"a""#), (one, "y", "f", r#"{"a""#), (ZERO, "", "", ":1}"), (one, "", "", ":2}")];
    assert_eq!(assembled(&by_index), BOTH);
    let starts = [(ZERO, "x", "f", ""), (ZERO, "y", "f", "")];
    assert_eq!(assembled(&[starts, [(ZERO, "x", "", r#"{"a":1}"#), (ZERO, "y", "", r#"{"a":2}"#)]].concat()), BOTH);
}

#[test]
fn parallel_calls_that_all_have_index_zero_or_none_stay_apart() {
    for index in [ZERO, None] {
        for (x, y) in [("x", "y"), ("x", "x"), ("", "")] {
            assert_eq!(assembled(&[(index, x, "f", r#"{"a":1}"#), (index, y, "f", r#"{"a":2}"#)]), BOTH);
            let first = [(index, x, "f", ""), (index, "", "", r#"{"a":"#), (index, "", "", "1}")];
            let second = [(index, y, "f", ""), (index, "", "", r#"{"a":"#), (index, "", "", "2}")];
            assert_eq!(assembled(&[first, second].concat()), BOTH, "{x} {y}");
        }
    }
    assert_eq!(assembled(&[(ZERO, "x", "f", ""), (ZERO, "y", "f", ""), (ZERO, "z", "g", "")]), ["f{}", "f{}", "g{}"]);
}

#[test]
fn fragments_that_each_have_a_new_id_make_one_call() {
    for name in ["", "f"] {
        let first =
            [(ZERO, "1", "f", ""), (ZERO, "2", name, r#"{"a":"#), (ZERO, "3", name, "{}"), (ZERO, "4", name, "}")];
        assert_eq!(assembled(&first), [r#"f{"a":{}}"#]);
        assert_eq!(assembled(&[&first[..], &[(ZERO, "5", name, "")]].concat()), [r#"f{"a":{}}"#]);
        let second = [(ZERO, "5", "f", "{"), (ZERO, "6", name, r#""b":2}"#)];
        assert_eq!(assembled(&[&first[..], &second].concat()), [r#"f{"a":{}}"#, r#"f{"b":2}"#]);
    }
}

#[test]
fn a_broken_call_does_not_swallow_the_next() {
    assert_eq!(assembled(&[(ZERO, "x", "f", r#"{"a":"#), (ZERO, "y", "f", r#"{"a":2}"#)]), ["f!", BOTH[1]]);
}

#[test]
fn empty_arguments_are_an_empty_object() {
    for provider in PROVIDERS {
        let calls = reply(provider, &ended(provider, calling(provider, &[("x", ""), ("y", " ")]))).turn.calls;
        assert_eq!(calls.len(), 2);
        assert!(calls.iter().all(|call| call.arguments == json!({}) && call.broken.is_none()), "{provider}");
    }
}

#[test]
fn unreadable_arguments_mark_the_call_and_are_never_sent_back() {
    for provider in PROVIDERS {
        for (arguments, fault) in
            [(r#"{"half":"#, "end before"), (r#"["half"]"#, "not an object"), ("{half}", "not valid")]
        {
            let turn = reply(provider, &ended(provider, calling(provider, &[("x", arguments)]))).turn;
            let broken = turn.calls[0].broken.as_deref().unwrap();
            assert!(broken.contains(fault) && broken.contains("call the tool again"), "{broken}");
            assert_eq!(turn.calls[0].arguments, json!({}));
            assert!(!sent(provider, &conversation([turn])).to_string().contains("half"), "{provider}");
        }
    }
}

#[test]
fn arguments_that_come_as_an_object_are_read() {
    let call = delta(json!({ "tool_calls": [{ "function": { "name": "f", "arguments": { "a": 1 } } }] }));
    assert_eq!(reply("ollama", &ended("ollama", vec![call])).turn.calls[0].arguments, json!({ "a": 1 }));
}

#[test]
fn missing_and_repeated_ids_are_replaced() {
    for provider in PROVIDERS {
        let events = calling(provider, &[("x", "{}"), ("x", "{}"), ("", "{}"), ("", "{}")]);
        let calls = reply(provider, &ended(provider, events)).turn.calls;
        let ids: std::collections::HashSet<_> = calls.iter().map(|call| call.id.as_str()).collect();
        assert!(ids.len() == 4 && ids.contains("x") && !ids.contains(""), "{provider}: {ids:?}");
    }
}

#[test]
fn a_reply_has_at_most_128_calls_and_16_mib() {
    for provider in PROVIDERS {
        let with = |events| assemble(&settings(provider), &ended(provider, events));
        assert_eq!(with(calling(provider, &[("", "{}"); 128])).unwrap().turn.calls.len(), 128);
        assert_eq!(with(calling(provider, &[("", "{}"); 129])).unwrap_err().kind, ErrorKind::Permanent);
    }
    let events = ended("openai", saying("openai", &"x".repeat((16 << 20) + 1)));
    assert!(assemble(&settings("openai"), &events).unwrap_err().message.contains("16 MiB"));
}

#[test]
fn a_call_that_began_and_never_finished_is_a_failure() {
    let begun = json!({ "type": "response.output_item.added", "item": { "type": "function_call" } });
    assert!(assemble(&settings("openai"), &ended("openai", vec![begun])).is_err());
}
