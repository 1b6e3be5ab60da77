//! Rules in CEL, which deny a call or ask for approval.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr};
use cel::{Context, Env, IdedExpr, Program};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::is_for;
use crate::config::ToolPattern;
use crate::outcome::{Status, Stop};
use crate::run::{Past, Run};
use crate::text::shorten;

/// Parsing and evaluating recurse, so these bound their stacks.
const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 24;
const PARSER_STACK: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Then {
    Deny,
    Ask,
}

pub(crate) struct Rule {
    /// Its name, or else its condition.
    label: String,
    pub(crate) tools: Option<Vec<ToolPattern>>,
    pub(crate) text: String,
    when: Program,
    pub(crate) then: Then,
}

impl Rule {
    pub(crate) fn new(
        name: Option<&str>,
        tools: Option<Vec<ToolPattern>>,
        when: &str,
        then: Then,
    ) -> Result<Self, String> {
        Ok(Self { label: name.unwrap_or(when).into(), tools, text: when.into(), when: compile_cel(when)?, then })
    }

    /// Whether its verdict on a call of `tool` can depend on the calls before.
    pub(crate) fn looks_back(&self, tool: &str) -> bool {
        is_for(self.tools.as_ref(), tool) && self.when.references().has_variable("run")
    }
}

/// Parses CEL of bounded length and depth.
///
/// # Errors
/// It is not valid, or is too large.
pub fn compile_cel(when: &str) -> Result<Program, String> {
    let too_large = || format!("an expression can have {MAX_LENGTH} bytes and {MAX_DEPTH} levels; split it up");
    let parse = || match Program::compile(when) {
        Ok(program) if is_deeper(program.expression(), MAX_DEPTH) => Err(too_large()),
        Ok(program) => Ok(program),
        Err(errors) => Err(format!("this is not valid CEL: {}", errors.errors.first().map_or("", |error| &error.msg))),
    };
    if when.len() > MAX_LENGTH {
        return Err(too_large());
    }
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        parser.map_err(|error| error.to_string())?.join().map_err(|_| "this is not valid CEL")?
    })
}

fn is_deeper(expression: &IdedExpr, levels: usize) -> bool {
    let Some(levels) = levels.checked_sub(1) else { return true };
    let deeper = |part: &IdedExpr| is_deeper(part, levels);
    let entry = |entry: &IdedEntryExpr| match &entry.expr {
        EntryExpr::StructField(field) => deeper(&field.value),
        EntryExpr::MapEntry(entry) => deeper(&entry.key) || deeper(&entry.value),
    };
    match &expression.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).any(deeper),
        Expr::Select(select) => deeper(&select.operand),
        Expr::List(list) => list.elements.iter().any(deeper),
        Expr::Map(map) => map.entries.iter().any(entry),
        Expr::Struct(fields) => fields.entries.iter().any(entry),
        Expr::Comprehension(each) => deeper(&each.iter_range) || deeper(&each.loop_step),
        _ => false,
    }
}

/// Applies every rule to a call, and returns why it needs approval. A call that `is_counted` in `past` already, as one
/// is whose diff has waited, is left out of the counts.
pub(crate) fn judge(
    rules: &[Rule],
    run: &Run,
    past: &Past,
    is_counted: bool,
    tool: &str,
    arguments: &Value,
) -> Result<Vec<String>, Stop> {
    let mut rules = rules.iter().filter(|rule| is_for(rule.tools.as_ref(), tool)).peekable();
    if rules.peek().is_none() {
        return Ok(Vec::new());
    }
    let mut counts = past.counts.clone();
    counts.retain(|name, count| {
        *count -= u64::from(is_counted && name == tool);
        *count > 0
    });
    let so_far = json!({
        "id": run.id,
        "agent": run.agent.as_deref().unwrap_or_default(),
        "calls": counts.values().sum::<u64>(),
        "counts": counts,
        "private": past.private.is_some(),
        "untrusted": past.untrusted.is_some(),
    });
    static STANDARD: LazyLock<Arc<Env>> = LazyLock::new(|| Env::stdlib().into());
    let mut context = Context::with_env(STANDARD.clone());
    context.add_variable_from_value("role", run.role.clone().unwrap_or_default());
    context.add_variable_from_value("tool", tool.to_owned());
    context.add_variable_from_value("args", to_cel(arguments));
    context.add_variable_from_value("run", to_cel(&so_far));

    let mut asks = Vec::new();
    for Rule { label, when, then, .. } in rules {
        let why = match when.execute(&context) {
            Ok(cel::Value::Bool(false)) => continue,
            Ok(cel::Value::Bool(true)) if *then == Then::Ask => {
                asks.push(format!("the rule `{label}` asks for it"));
                continue;
            }
            Ok(cel::Value::Bool(true)) => {
                let message =
                    format!("the rule `{label}` denies this call. To allow it, change that entry of [[rules]]");
                return Err(Stop::new(Status::Denied, "rule", message));
            }
            Ok(_) => "it is neither true nor false".into(),
            Err(error) => error.to_string(),
        };
        let fix = "Give the rule `tools`, or test an optional argument with has(args.NAME)";
        let message =
            format!("the rule `{label}` cannot be evaluated, which denies the call: {}. {fix}", shorten(&why, 200));
        return Err(Stop::new(Status::Denied, "rule_error", message));
    }
    Ok(asks)
}

/// Whole numbers become CEL's `int` wherever they fit, since that is what a literal such as `1000` is.
pub fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::String(text) => text.clone().into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => int.into(),
            (_, Some(uint)) => uint.into(),
            _ => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}
