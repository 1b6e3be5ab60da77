//! OpenAI's Responses, with nothing stored by the provider.

mod reply;
mod request;

pub(crate) use reply::Items;
pub(crate) use request::write;
