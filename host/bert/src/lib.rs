//! An uncased BERT encoder with mean pooling, such as all-MiniLM-L6-v2. It does no I/O, and is a crate of its own so
//! that it alone is optimised in the dev profile.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.

mod layers;
mod model;
mod tensors;
mod wordpiece;

pub use model::{Bert, ModelError};
