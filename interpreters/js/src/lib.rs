//! The `js` plugin: QuickJS, with the parts of a JavaScript host that models count on.
//!
//! Most of that host is written in JavaScript, in `modules/`. Each module is compiled only once a script reaches for it.

mod files;
mod modules;
mod native;
mod script;

use cofferdam_sdk::{Output, Result, tool};

/// Runs JavaScript in a fresh sandbox, and gives what it printed and the value of its last expression or `return`.
/// Top-level `await` works. It has `console`, `URL`, `TextEncoder`, timers and the synchronous calls of `fs`, but no
/// `fetch`, `Intl` or npm. Nothing is kept between calls but files, which are saved only if the script succeeds.
#[tool(read, write)]
fn run(
    /// The script.
    code: String,
) -> Result<Output> {
    Ok(Output::Json(script::run(&code)?))
}
