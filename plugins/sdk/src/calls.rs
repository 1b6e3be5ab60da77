//! The `cofferdam:calls/children` import.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use self::bindings::cofferdam::calls::children;

#[allow(unsafe_code, missing_docs, reason = "generated canonical ABI glue")]
mod bindings {
    wit_bindgen::generate!({ path: "wit/calls", world: "caller" });
}

/// How a call of another tool has ended, if not with `ok`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallError {
    /// `error`, `invalid`, `denied`, `limit` or `conflict`.
    pub status: String,
    /// A stable code, such as `not_granted`.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.status, self.message)
    }
}

impl std::error::Error for CallError {}

fn invalid(reason: &str, message: impl ToString) -> CallError {
    CallError { status: "invalid".into(), reason: reason.into(), message: message.to_string() }
}

/// Calls another tool, and gives its output: a string if that is text.
///
/// The operator has to list the tool under this plugin's `calls`. Its writes and those of this call are committed
/// together. If it needs a person before it runs, this does not return, and the whole call runs again once they approve.
///
/// ```no_run
/// use cofferdam_sdk::{Result, call, serde_json::json, tool};
///
/// /// Saves a page as Markdown.
/// #[tool]
/// fn save(url: String, path: String) -> Result<&'static str> {
///     let page = call("http_fetch", json!({ "url": url }))?;
///     call("files_write", json!({ "path": path, "content": page }))?;
///     Ok("Saved.")
/// }
/// ```
///
/// # Errors
///
/// The call has not ended with `ok`. In a native build, which has no host, none does.
pub fn call(tool: &str, arguments: impl Serialize) -> Result<Value, CallError> {
    if cfg!(not(target_family = "wasm")) {
        return Err(invalid("usage", "only a plugin built for wasm32-wasip2 can call tools"));
    }
    let arguments = serde_json::to_string(&arguments).map_err(|error| invalid("arguments", error))?;
    let failed = |children::Failure { status, reason, message }| CallError { status, reason, message };
    serde_json::from_str(&children::call(tool, &arguments).map_err(failed)?).map_err(|error| invalid("output", error))
}

/// The tools that [`call`] can reach and that have all of these words in their name or description. Each is an object
/// with `name`, `description`, `inputSchema` and `outputSchema`.
pub fn search_tools(words: &str) -> Vec<Value> {
    if cfg!(target_family = "wasm") {
        serde_json::from_str(&children::search(words)).unwrap_or_default()
    } else {
        Vec::new()
    }
}
