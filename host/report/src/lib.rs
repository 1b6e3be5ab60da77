//! Reports for people and for CI.
//!
//! This crate is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A report is built once as a [`Document`], all of whose texts are data. Each format escapes them in its own way.

mod document;
pub mod eval;
mod html;
mod markdown;
pub mod review;
mod text;

pub use document::{Document, counted};
pub use html::STYLE;
