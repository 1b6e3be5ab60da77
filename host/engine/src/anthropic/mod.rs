//! Anthropic's Messages.

mod reply;
mod request;

pub(crate) use reply::Blocks;
pub(crate) use request::{with_headers, write};
