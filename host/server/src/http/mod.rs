//! What every route over HTTP shares: connections, the screen, authentication, bounded bodies and refusals.

pub(crate) mod auth;
pub(crate) mod body;
pub(crate) mod connections;
pub(crate) mod front;
pub(crate) mod listen;
mod refusal;
pub(crate) mod screen;
mod stall;

use std::sync::Arc;

pub(crate) use auth::Admitted;
use auth::InFlight;
use axum::extract::FromRef;
pub(crate) use body::read_body;
pub(crate) use refusal::{InWords, Refusal};

use crate::server::Server;

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) server: Arc<Server>,
    pub(crate) in_flight: Arc<InFlight>,
}

impl FromRef<App> for Arc<Server> {
    fn from_ref(app: &App) -> Self {
        app.server.clone()
    }
}
