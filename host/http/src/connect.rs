//! A connect timeout for each request. reqwest has one only for a whole client, which many calls share.

use std::io::{Error, ErrorKind};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use tower::{BoxError, Service};

tokio::task_local! {
    static TIMEOUT: Option<Duration>;
}

/// Runs `request`, and gives up on a connection that it opens if the lookup and the handshakes take longer than `timeout`.
pub async fn connect_within<T>(timeout: Option<Duration>, request: impl Future<Output = T>) -> T {
    TIMEOUT.scope(timeout, request).await
}

/// A connector that obeys [`connect_within`].
#[derive(Clone)]
pub(crate) struct Timed<S>(pub(crate) S);

impl<S, Target> Service<Target> for Timed<S>
where
    S: Service<Target, Error = BoxError>,
    S::Future: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, target: Target) -> Self::Future {
        let connecting = self.0.call(target);
        let Ok(Some(timeout)) = TIMEOUT.try_with(|timeout| *timeout) else { return Box::pin(connecting) };
        let timed = tokio::time::timeout(timeout, connecting);
        Box::pin(async move { timed.await.unwrap_or_else(|_| Err(Error::from(ErrorKind::TimedOut).into())) })
    }
}
