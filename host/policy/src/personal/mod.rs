//! What to do about personal data in arguments and results.

mod recognise;

use std::collections::BTreeSet;

use cofferdam_internal_grant::Output;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::recognise::PersonalKind;
use crate::pattern::ToolPattern;
use crate::reason::Reason;
use crate::stop::Stop;

/// What a guard does with the personal data that it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PersonalAction {
    /// It is replaced with a mark.
    Redact,
    /// The call needs a person's approval.
    Hold,
    /// The call is refused.
    Block,
}

/// One entry of `[[personal_data]]`.
pub struct PersonalGuard {
    /// What it looks for.
    pub kinds: Vec<PersonalKind>,
    /// The tools that it is for, where `None` is all.
    pub tools: Option<Vec<ToolPattern>>,
    /// The roles that it is for, where `None` is all.
    pub roles: Option<Vec<String>>,
    /// What it does in arguments.
    pub arguments: Option<PersonalAction>,
    /// What it does in results.
    pub results: Option<PersonalAction>,
}

/// One side of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Side {
    Arguments,
    Result,
}

/// The kinds that each action is taken on, on one side of a call.
#[derive(Clone, Default)]
struct Screen {
    block: BTreeSet<PersonalKind>,
    redact: BTreeSet<PersonalKind>,
    hold: BTreeSet<PersonalKind>,
}

impl Screen {
    fn add(&mut self, action: Option<PersonalAction>, kinds: &[PersonalKind]) {
        match action {
            Some(PersonalAction::Block) => self.block.extend(kinds),
            Some(PersonalAction::Redact) => self.redact.extend(kinds),
            Some(PersonalAction::Hold) => self.hold.extend(kinds),
            None => {}
        }
    }

    fn is_empty(&self) -> bool {
        self.block.is_empty() && self.redact.is_empty() && self.hold.is_empty()
    }

    /// Blocks, then redacts, and returns the kinds that are left for a person to look at.
    fn apply(&self, side: Side, value: &mut Value) -> Result<Vec<PersonalKind>, Stop> {
        if self.is_empty() || !any_text(value, &PersonalKind::any_may_be_in) {
            return Ok(Vec::new());
        }
        let blocked = found(&self.block, value);
        if !blocked.is_empty() {
            let message = format!("{} is blocked. To allow it, change [[personal_data]]", describe(&blocked, side));
            return Err(Stop::denied(Reason::PersonalData, message));
        }
        redact(value, &self.redact);
        Ok(found(&self.hold, value))
    }
}

/// All guards on the calls of one tool in one role.
#[derive(Clone, Default)]
pub struct Screens {
    arguments: Screen,
    results: Screen,
    /// Every kind that either side guards, whatever the action.
    guarded: BTreeSet<PersonalKind>,
}

impl Screens {
    /// Joins those of `guards` that are for `role`.
    pub(crate) fn of<'a>(guards: impl Iterator<Item = &'a PersonalGuard>, role: Option<&str>) -> Self {
        let mut screens = Self::default();
        let has_role = |roles: &Vec<String>| roles.iter().any(|named| Some(named.as_str()) == role);
        for guard in guards.filter(|guard| guard.roles.as_ref().is_none_or(has_role)) {
            screens.arguments.add(guard.arguments, &guard.kinds);
            screens.results.add(guard.results, &guard.kinds);
            screens.guarded.extend(&guard.kinds);
        }
        screens
    }

    /// Whether nothing is looked for.
    pub fn is_empty(&self) -> bool {
        self.guarded.is_empty()
    }

    pub(crate) fn may_hold(&self) -> bool {
        !self.arguments.hold.is_empty() || !self.results.hold.is_empty()
    }

    /// Whether results are redacted. That comes after the check against the output schema, and can turn a number into
    /// text or rename a key.
    pub fn redacts_results(&self) -> bool {
        !self.results.redact.is_empty()
    }

    /// Redacts the arguments, and returns the kinds in them that need approval.
    pub(crate) fn apply_to_arguments(&self, arguments: &mut Value) -> Result<Vec<PersonalKind>, Stop> {
        self.arguments.apply(Side::Arguments, arguments)
    }

    /// Redacts the output, and returns the kinds in it that need approval.
    pub(crate) fn apply_to_output(&self, output: &mut Output) -> Result<Vec<PersonalKind>, Stop> {
        match output {
            Output::Json(value) => self.results.apply(Side::Result, value),
            Output::Text(text) => {
                let mut value = Value::String(std::mem::take(text));
                let held = self.results.apply(Side::Result, &mut value);
                if let Value::String(redacted) = value {
                    *text = redacted;
                }
                held
            }
            Output::Content(content) => {
                let mut all = Value::from_iter(content.values_mut().map(Value::take));
                let held = self.results.apply(Side::Result, &mut all);
                let screened = all.as_array_mut().into_iter().flatten();
                content.values_mut().zip(screened).for_each(|(place, value)| *place = value.take());
                held
            }
            Output::Image { .. } => Ok(Vec::new()),
        }
    }

    /// Redacts every guarded kind, whatever its action, for what no person reviews: records and messages.
    pub(crate) fn mask(&self, value: &mut Value) {
        if self.may_mask(value) {
            redact(value, &self.guarded);
        }
    }

    /// False only if [`Self::mask`] would leave `value` as it is.
    pub(crate) fn may_mask(&self, value: &Value) -> bool {
        !self.is_empty() && any_text(value, &PersonalKind::any_may_be_in)
    }

    pub(crate) fn mask_text(&self, text: &mut String) {
        redact_text(text, &self.guarded);
    }

    /// Redacts every kind that is guarded in results, whatever its action.
    pub(crate) fn mask_result(&self, value: &mut Value) {
        let Screen { block, redact: redacted, hold } = &self.results;
        redact(value, &block.iter().chain(redacted).chain(hold).copied().collect());
    }
}

/// Such as "personal data (email, card) in the result".
pub(crate) fn describe(kinds: &[PersonalKind], side: Side) -> String {
    let kinds = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
    match side {
        Side::Arguments => format!("personal data ({kinds}) in the arguments"),
        Side::Result => format!("personal data ({kinds}) in the result"),
    }
}

fn found(kinds: &BTreeSet<PersonalKind>, value: &Value) -> Vec<PersonalKind> {
    kinds.iter().copied().filter(|kind| any_text(value, &|text| !kind.find(text).is_empty())).collect()
}

/// Whether `has` holds for a string, a key or the digits of a number in `value`.
fn any_text(value: &Value, has: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => has(text),
        Value::Number(number) => has(&number.to_string()),
        Value::Array(items) => items.iter().any(|item| any_text(item, has)),
        Value::Object(fields) => fields.iter().any(|(key, field)| has(key) || any_text(field, has)),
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
    if kinds.is_empty() || !PersonalKind::any_may_be_in(text) {
        return false;
    }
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
