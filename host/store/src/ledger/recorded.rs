//! What an event shows to have really happened. A call's effects also list what it only staged, and a caller that
//! repeats a decided call is told the same effects again.

use cofferdam_internal_text::shorten;
use serde_json::Value;

use super::Event;
use crate::ids::TRIAL_PREFIX;

/// The arguments that usually say what a call acts on, in the order in which they are shown.
const TARGETS: [&str; 12] =
    ["method", "url", "path", "source", "from", "destination", "to", "cc", "bcc", "recipient", "file", "paths"];
const MAX_VALUE: usize = 120;
const MAX_SUBJECT: usize = 240;

impl Event {
    /// One field of the payload. It is `null` if the payload lacks it, or was erased.
    pub fn field(&self, name: &str) -> &Value {
        self.payload.as_ref().map_or(&Value::Null, |payload| &payload[name])
    }

    /// Whether it belongs to an eval's trial, which works on a copy of the workspace.
    pub fn is_trial(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.starts_with(TRIAL_PREFIX))
    }

    /// Whether it is a call in which a tool ran or its stored result was released.
    pub fn has_run(&self) -> bool {
        self.kind == "call" && self.field("ran").is_object()
    }

    /// The real paths that this call or undo has changed.
    pub fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let is_real = (self.kind == "undo" || self.has_run()) && self.field("dry_run") != true && !self.is_trial();
        let has_committed = is_real && self.status.as_deref() == Some("ok");
        let changes = self.field("effects")["changes"].as_array().filter(|_| has_committed);
        changes.into_iter().flatten().filter_map(|change| change["path"].as_str())
    }

    /// The requests that this call has sent. Those of a result that waited are with the call that ran.
    pub fn sent_requests(&self) -> &[Value] {
        let is_release = self.field("ran")["uncounted"] == true && self.status.as_deref() != Some("pending");
        match self.field("effects")["requests"].as_array() {
            Some(requests) if self.has_run() && !is_release => requests,
            _ => &[],
        }
    }
}

/// A call's arguments on one short line, with its path or target first. Beside a target, long texts are left out.
pub fn subject_of(arguments: &Value) -> String {
    let Some(arguments) = arguments.as_object() else { return String::new() };
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let targets = TARGETS.iter().filter_map(|name| arguments.get_key_value(*name));
    let has_target = targets.clone().next().is_some();
    let others = arguments.iter().filter(|(name, _)| !TARGETS.contains(&name.as_str()));
    let is_short = |value: &Value| value.as_str().is_none_or(|text| text.len() <= 40 && !text.contains('\n'));
    let pairs = targets.chain(others.filter(|(_, value)| !has_target || is_short(value)).take(8));
    let pairs = pairs.map(|(name, value)| format!("{name}={}", shorten(&as_text(value), MAX_VALUE).replace('\n', " ")));
    shorten(&Vec::from_iter(pairs).join(" "), MAX_SUBJECT).into()
}
