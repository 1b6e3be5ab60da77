//! Logging in to an upstream.

use cofferdam_internal_grant::Endpoint;
use cofferdam_internal_policy::{Reason, Status, Stop};
use cofferdam_internal_upstream::{Login, LoginOptions};

use crate::gate::Gate;

impl Gate {
    /// Begins OAuth with the remote MCP server `name`.
    ///
    /// # Errors
    /// There is no such server, or it offers no login.
    pub async fn begin_login(&self, name: &str, options: LoginOptions) -> Result<Login, Stop> {
        let entry = self.config().upstreams.get(name);
        let Some((entry, Endpoint::Remote { url, .. })) = entry.map(|entry| (entry, &entry.endpoint)) else {
            let message = format!(
                "`{name}` is no remote MCP server; an API takes its key under `secrets`, and a local server in `secret_env`"
            );
            return Err(Stop::invalid(Reason::Usage, message));
        };
        let setup = self.catalog.setup(name, entry, &*self.catalog.grant(name, None)?, None)?;
        let begun = Login::begin(&setup, url, options).await;
        begun.map_err(|error| {
            Stop::new(Status::Error, Reason::Login, format!("the upstream `{name}` cannot be used: {error}"))
        })
    }
}
