//! What to do about personal data in arguments and results.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_for;
use super::recognise::PersonalKind;
use crate::config::ToolPattern;
use crate::outcome::{Status, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PersonalAction {
    Redact,
    Hold,
    Block,
}

/// One `[[personal_data]]` entry. `None` stands for all tools or roles.
pub(crate) struct PersonalGuard {
    pub(crate) kinds: Vec<PersonalKind>,
    pub(crate) tools: Option<Vec<ToolPattern>>,
    pub(crate) roles: Option<Vec<String>>,
    pub(crate) arguments: Option<PersonalAction>,
    pub(crate) results: Option<PersonalAction>,
}

/// The guards on one side of one call.
#[derive(Clone, Default)]
pub(crate) struct Screen {
    side: &'static str,
    actions: Vec<(PersonalKind, PersonalAction)>,
}

impl Screen {
    /// The screens of a call's arguments and of its result.
    pub(crate) fn of(guards: &[PersonalGuard], role: Option<&str>, tool: &str) -> [Self; 2] {
        Self::of_role(guards.iter().filter(|guard| is_for(guard.tools.as_ref(), tool)), role)
    }

    /// The same, whichever tools the guards are for.
    pub(crate) fn of_role<'a>(guards: impl Iterator<Item = &'a PersonalGuard>, role: Option<&str>) -> [Self; 2] {
        let mut screens = ["arguments", "result"].map(|side| Self { side, actions: Vec::new() });
        let has_role = |roles: &Vec<String>| roles.iter().any(|named| Some(named.as_str()) == role);
        for guard in guards.filter(|guard| guard.roles.as_ref().is_none_or(has_role)) {
            for (screen, action) in screens.iter_mut().zip([guard.arguments, guard.results]) {
                screen.actions.extend(guard.kinds.iter().filter_map(|kind| Some((*kind, action?))));
            }
        }
        screens
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    fn kinds(&self, wanted: impl Fn(PersonalAction) -> bool) -> BTreeSet<PersonalKind> {
        self.actions.iter().filter(|(_, action)| wanted(*action)).map(|(kind, _)| *kind).collect()
    }

    /// Blocks, redacts, and returns why a person has to look at what is left.
    pub(crate) fn apply(&self, value: &mut Value) -> Result<Option<String>, Stop> {
        let side = self.side;
        if let Some(kinds) = self.found(PersonalAction::Block, value) {
            let message =
                format!("personal data ({kinds}) in the {side} is blocked. To allow it, change [[personal_data]]");
            return Err(Stop::new(Status::Denied, "personal_data", message));
        }
        redact(value, &self.kinds(|action| action == PersonalAction::Redact));
        Ok(self
            .found(PersonalAction::Hold, value)
            .map(|kinds| format!("there is personal data ({kinds}) in the {side}")))
    }

    fn found(&self, action: PersonalAction, value: &Value) -> Option<String> {
        let found = self.kinds(|other| other == action).into_iter().filter(|kind| holds(value, *kind));
        Some(found.map(PersonalKind::name).collect::<Vec<_>>().join(", ")).filter(|kinds| !kinds.is_empty())
    }

    /// Redacts every guarded kind, whatever its action, for text that no person reviews: records and messages.
    pub(crate) fn mask(&self, value: &mut Value) {
        redact(value, &self.kinds(|_| true));
    }

    pub(crate) fn mask_text(&self, text: &mut String) {
        redact_text(text, &self.kinds(|_| true));
    }
}

fn holds(value: &Value, kind: PersonalKind) -> bool {
    let has = |text: &str| !kind.find(text).is_empty();
    match value {
        Value::String(text) => has(text),
        Value::Number(number) => has(&number.to_string()),
        Value::Array(items) => items.iter().any(|item| holds(item, kind)),
        Value::Object(fields) => fields.iter().any(|(key, field)| has(key) || holds(field, kind)),
        Value::Null | Value::Bool(_) => false,
    }
}

fn redact(value: &mut Value, kinds: &BTreeSet<PersonalKind>) {
    match value {
        _ if kinds.is_empty() => {}
        Value::String(text) => _ = redact_text(text, kinds),
        Value::Number(number) => {
            let mut text = number.to_string();
            if redact_text(&mut text, kinds) {
                *value = text.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, kinds)),
        Value::Object(fields) => {
            for (index, (mut key, mut field)) in std::mem::take(fields).into_iter().enumerate() {
                if redact_text(&mut key, kinds) {
                    // Two redacted keys would otherwise be one.
                    key += &format!("#{index}");
                }
                redact(&mut field, kinds);
                fields.insert(key, field);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// Says whether it found anything.
fn redact_text(text: &mut String, kinds: &BTreeSet<PersonalKind>) -> bool {
    let mut changed = false;
    for kind in kinds {
        let (mut clean, mut kept) = (String::new(), 0);
        for range in kind.find(text) {
            clean += &format!("{}[redacted:{}]", &text[kept..range.start], kind.name());
            kept = range.end;
        }
        if kept > 0 {
            *text = clean + &text[kept..];
            changed = true;
        }
    }
    changed
}
