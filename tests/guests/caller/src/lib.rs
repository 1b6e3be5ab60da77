//! Calls other tools.

use cofferdam_sdk::serde_json::json;
use cofferdam_sdk::{Result, call, tool};

/// Copies a text.
#[tool]
fn copy(from: String, to: String) -> Result<&'static str> {
    call("files_write", json!({ "path": to, "content": call("files_read", json!({ "path": from }))? }))?;
    Ok("Copied.")
}
