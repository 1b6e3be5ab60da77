//! What Cofferdam's HTTP requests have in common, whether a plugin, an upstream or the operator makes them.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! No client from here follows a redirect by itself, so each hop is a request that its sender has to check. A plugin
//! follows its own redirects, and its grant checks each. The host follows its own with [`Hops`].
//!
//! This crate checks no URL against a grant. Only [`Clients`] check which address a host name resolves to.
//!
//! | Module | Holds |
//! |---|---|
//! | `tls`, `client` | The choice of cryptography, and the settings that every client starts from |
//! | `checked`, `connect` | The clients of a grant, and the time that they take to connect |
//! | [`coding`] | Compressed replies |
//! | `transport` | When a request may go over plain HTTP |
//! | `hops` | Following redirects, with a check of each and without leaking a credential |

mod checked;
mod client;
pub mod coding;
mod connect;
mod hops;
mod tls;
mod transport;

pub use checked::{Clients, Mock, OVERRIDES, Prohibited, resolve};
pub use client::{client_builder, download_client_builder};
pub use connect::connect_within;
pub use hops::Hops;
pub use tls::choose_tls_provider;
pub use transport::{HopError, check_transport, is_loopback, without_credentials};
