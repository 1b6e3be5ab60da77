//! The bundled `http` plugin: `fetch` for reading the web, and `request` for calling APIs.

mod fetch;
mod request;

mod body;
mod html;
mod markdown;
mod outgoing;
