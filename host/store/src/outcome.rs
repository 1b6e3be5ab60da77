//! How a call ended.

use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_internal_config::ConfigError;
use cofferdam_internal_grant::{Cut, Effects, Output};
use cofferdam_internal_policy::{Reason, Status, Stop, how_to_decide, how_to_switch_off};

use crate::ledger::{Event, LedgerError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// An output as JSON: a string for text, and an object for an image.
pub fn output_json(output: Option<&Output>) -> Value {
    match output {
        None => Value::Null,
        Some(Output::Text(text)) => text.as_str().into(),
        Some(Output::Json(value)) => value.clone(),
        Some(Output::Content(content)) => content.to_json(),
        Some(Output::Image { media_type, data }) => {
            json!({ "type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(data) })
        }
    }
}

/// An output as the ledger holds it. An image stays in its JSON form.
pub fn recorded_output(output: Value) -> Option<Output> {
    match output {
        Value::Null => None,
        Value::String(text) => Some(Output::Text(text)),
        value => Some(Output::Json(value)),
    }
}

/// The result of a call, an approval or an undo. A denial is an outcome like any other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The kind of ending.
    pub status: Status,
    /// What the tool returned.
    pub output: Option<Output>,
    /// Present if the output is not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Cut>,
    /// A stable code for any status but `ok`.
    pub reason: Option<Reason>,
    /// The cause and the fix.
    pub message: Option<String>,
    /// The run that it belongs to.
    pub run: Option<String>,
    /// The approval that it waits for or was given.
    pub approval: Option<String>,
    /// What the call did. Its `changes` were committed only if the status is `ok` and it was no dry run.
    pub effects: Effects,
    /// What a dry run would change.
    pub diff: Option<String>,
}

/// Why work cannot go on, as the outcome that its caller gets.
pub type Stopped = Box<Outcome>;

/// Stops work with this status and reason.
pub fn stopped(status: Status, reason: Reason, message: impl Into<String>) -> Stopped {
    Outcome::new(status, reason, message).into()
}

/// Stops work on a request that cannot be used.
pub fn misused(message: String) -> Stopped {
    stopped(Status::Invalid, Reason::Usage, message)
}

impl Outcome {
    /// An ending other than success.
    pub fn new(status: Status, reason: Reason, message: impl Into<String>) -> Self {
        Self { status, reason: Some(reason), message: Some(message.into()), ..Self::default() }
    }

    /// The outcome that a `call` event records, with guarded personal data masked.
    pub fn from_event(event: Event) -> Option<Self> {
        let mut payload = event.payload?;
        let text = |value: &Value| value.as_str().map(Into::into);
        Some(Self {
            status: Status::deserialize(Value::from(event.status?)).ok()?,
            output: recorded_output(payload.get_mut("output")?.take()),
            cut: Option::deserialize(&payload["cut"]).ok()?,
            reason: event.reason.as_deref().and_then(Reason::from_code),
            message: text(&payload["message"]),
            run: event.run,
            approval: text(&payload["approval"]),
            effects: Effects::deserialize(&payload["effects"]).ok()?,
            diff: None,
        })
    }

    /// Whether the caller or the kill switch stopped it, so that it may be made again.
    pub fn was_interrupted(&self) -> bool {
        matches!(self.reason, Some(Reason::Cancelled | Reason::KillSwitch))
    }

    /// The message, followed by the command that lifts a hold. Only a person may be shown this: a model that has a
    /// shell would run the command.
    pub fn message_for_operator(&self) -> Option<String> {
        let message = self.message.as_deref()?;
        let command = match self.reason {
            Some(Reason::Approval) => self.approval.as_deref().and_then(|id| how_to_decide(id, message)),
            Some(Reason::KillSwitch) => how_to_switch_off(message),
            _ => None,
        };
        let stop = if message.ends_with(['.', '?', '!']) { "" } else { "." };
        Some(command.map_or_else(|| message.into(), |command| format!("{message}{stop} {command}")))
    }

    /// The output as JSON: a string for text, and an object for an image.
    pub fn output_json(&self) -> Value {
        output_json(self.output.as_ref())
    }

    /// What `--json` prints.
    pub fn to_json(&self) -> Value {
        let mut json = json!({
            "status": self.status,
            "output": self.output_json(),
            "reason": self.reason,
            "message": self.message,
            "run": self.run,
            "approval": self.approval,
            "effects": self.effects,
        });
        if let Some(cut) = &self.cut {
            json["cut"] = json!(cut);
        }
        if let Some(diff) = &self.diff {
            json["diff"] = diff.as_str().into();
        }
        json
    }
}

impl From<Stop> for Stopped {
    fn from(stop: Stop) -> Self {
        Self::new(stop.into())
    }
}

impl From<LedgerError> for Stopped {
    fn from(error: LedgerError) -> Self {
        Stop::from(error).into()
    }
}

impl From<ConfigError> for Stopped {
    fn from(error: ConfigError) -> Self {
        Stop::from(error).into()
    }
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        Self::new(stop.status, stop.reason, stop.message)
    }
}
