//! Chat Completions, as OpenAI and the many servers modelled on it speak it.

mod calls;
mod reply;
mod request;

pub(crate) use reply::Chunks;
pub(crate) use request::write;
