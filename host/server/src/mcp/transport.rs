//! Stdio that answers every request before it ends, and that reads no further than it can serve.

use std::collections::HashSet;

use cofferdam_internal_gate::CancellationToken;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;

/// Room for the largest arguments that the gate takes, however they are escaped.
const MAX_MESSAGE: usize = 64 << 20;
const MAX_IN_FLIGHT: usize = 4096;

/// rmcp gives calls in flight only a few seconds once input ends, so the end is held back until they are answered.
struct Patient<T> {
    inner: T,
    in_flight: HashSet<RequestId>,
    ended: CancellationToken,
}

pub(super) fn stdio(ended: CancellationToken) -> impl Transport<RoleServer> {
    // Non-blocking pipes where they can be had, since Tokio's stdin and stdout hand each line to another thread.
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let inner = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE);
    Patient { inner, in_flight: HashSet::new(), ended }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Patient<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        answered.map(|id| self.in_flight.remove(id));
        self.inner.send(message)
    }

    /// `send` needs `self` too, so rmcp drops this future before each reply and then calls it again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if !self.ended.is_cancelled() && self.in_flight.len() < MAX_IN_FLIGHT {
            match self.inner.receive().await {
                Some(message) => {
                    self.note(&message);
                    return Some(message);
                }
                None => self.ended.cancel(),
            }
        }
        if self.in_flight.is_empty() { None } else { std::future::pending().await }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}

impl<T> Patient<T> {
    fn note(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                if matches!(request.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)) {
                    self.in_flight.insert(request.id.clone());
                }
            }
            // A cancelled request gets no reply.
            JsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notification.notification {
                    cancelled.params.request_id.as_ref().map(|id| self.in_flight.remove(id));
                }
            }
            _ => {}
        }
    }
}
