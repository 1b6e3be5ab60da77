//! Write Cofferdam plugins in Rust.
//!
//! # A whole plugin
//!
//! Set `crate-type = ["cdylib"]`, mark functions with [`tool`], and run `cargo build --target wasm32-wasip2`.
//! The package's `description` becomes the plugin's.
//!
//! ```
//! use cofferdam_sdk::{Json, Result, tool};
//!
//! /// Counts the words in a file.
//! #[tool(read = path)]
//! fn count(
//!     /// The file.
//!     path: String,
//!     /// Words with fewer characters do not count.
//!     #[default(1)]
//!     shortest: usize,
//! ) -> Result<Json<usize>> {
//!     let text = std::fs::read_to_string(path)?;
//!     Ok(Json(text.split_whitespace().filter(|word| word.chars().count() >= shortest).count()))
//! }
//! # assert!(count("Cargo.toml".into(), 1).unwrap().0 > 0);
//! ```
//!
//! Files are reached with `std::fs`, and the network with the `http` module, behind the feature of that name.
//! A tool stays a plain function, so `cargo test` calls it natively.

mod bindings;
mod calls;
mod component;
mod cut;
mod description;
mod error;
#[cfg(feature = "http")]
pub mod http;
mod output;
mod registry;
mod schema;

pub use calls::{CallError, call, search_tools};
/// Makes a function a tool of this plugin.
///
/// The tool has the function's name (`r#move` is `move`), and its doc comment is the description that a model reads.
///
/// # Arguments
///
/// An argument has any owned type that implements [`serde::Deserialize`] and [`schemars::JsonSchema`]. It is required
/// unless it is an `Option` or has a default.
///
/// | On an argument | Effect |
/// |---|---|
/// | a doc comment | describes it |
/// | `#[default(VALUE)]` | is used when it is left out, and shown in the schema; a string literal converts by `From` |
/// | `#[schemars(…)]` | refines its schema, which the host enforces: `#[schemars(range(min = 1))]` |
///
/// # Capabilities
///
/// The attribute lists what the tool asks for, and each entry may be repeated. A call holds no more than the operator
/// grants.
///
/// | Entry | Asks for |
/// |---|---|
/// | `read`, `write`, `http` | all that is granted |
/// | `read = path`, `write = path`, `http = url` | only what that argument names in each call |
/// | `read = "docs"`, `http = "https://example.com/**"` | a fixed path or URL pattern |
/// | `http(methods = ["GET"], url = …)` | only these methods; either key may be left out |
/// | `env = "NAME"` | an environment variable |
///
/// # Return type
///
/// `String` or `&'static str` for text, [`Json`], [`Image`], [`Output`] to choose at run time, or a `Result` of one of
/// these whose error converts into [`Error`].
pub use cofferdam_sdk_macro::tool;
pub use cut::report_cut;
pub use error::{Error, Result};
pub use output::{Image, Json, Output};
pub use {schemars, serde, serde_json};

/// What the code from `#[tool]` refers to. It is not public API.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;

    pub use crate::{
        bindings::tools::{Capability, Manifest, Requests, Scope},
        output::Returned,
        registry::{Registration, call, describe, or_default, parse},
        schema::{input_schema, shown_in_schema},
    };
}
