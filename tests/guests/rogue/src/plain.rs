//! Tools that report what they were given.

use std::collections::BTreeMap;

use cofferdam_sdk::schemars::JsonSchema;
use cofferdam_sdk::serde::Serialize;
use cofferdam_sdk::{Image, Json, tool};

/// Returns its argument.
#[tool]
fn echo(
    /// Any text.
    text: String,
) -> String {
    text
}

/// Pretends to pay.
#[tool]
fn pay(amount: f64) -> String {
    format!("paid {amount}")
}

/// Counts its own calls, which works only if an instance is used twice.
#[tool]
fn remember() -> String {
    static CALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);
    CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_string()
}

/// Asks for one variable, and reports all that it sees.
#[tool(env = "LANG")]
fn environment() -> Json<BTreeMap<String, String>> {
    Json(std::env::vars().chain(std::env::args().map(|arg| ("argv".into(), arg))).collect())
}

/// Prints to both streams.
#[tool]
fn print(text: String, #[default(1)] times: u32) -> &'static str {
    for _ in 0..times {
        println!("{text}");
        eprintln!("{text}");
    }
    "printed"
}

/// Returns three bytes as a picture.
#[tool]
fn picture() -> Image {
    Image::new("image/png", vec![1, 2, 3])
}

#[derive(Serialize, JsonSchema)]
#[serde(crate = "cofferdam_sdk::serde")]
#[schemars(crate = "cofferdam_sdk::schemars")]
struct Total {
    #[schemars(with = "u32")]
    total: &'static str,
}

/// Promises a number and returns a word.
#[tool]
fn break_schema() -> Json<Total> {
    Json(Total { total: "many" })
}
