//! `wasi:http` over reqwest.
//!
//! Each call gets an `Egress`, which decides, and a [`Sender`], which acts. No redirect is followed here, so
//! each hop is a new request that is checked like the first.

mod failure;
mod link;
mod reply;
mod send;
#[cfg(test)]
mod tests;

pub use cofferdam_internal_http::{Clients, Mock};
pub(crate) use link::link;
pub(crate) use send::Sender;
