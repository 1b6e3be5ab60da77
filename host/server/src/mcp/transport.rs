//! Stdio that answers every request before it ends, and that reads no further than it can serve.

use std::collections::HashSet;

use cofferdam_internal_gate::CancellationToken;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use tokio::task::JoinHandle;

use super::lines::{Line, Lines};

const MAX_IN_FLIGHT: usize = 4096;

/// rmcp gives calls in flight only a few seconds once input ends, so the end is held back until they are answered.
struct Patient<T: Transport<RoleServer>> {
    lines: Lines<StdioReader>,
    /// Used only to write.
    inner: T,
    /// The error for the last line that could not be read, until it is written.
    complaint: Option<JoinHandle<Result<(), T::Error>>>,
    in_flight: HashSet<RequestId>,
    ended: CancellationToken,
}

pub(super) fn stdio(ended: CancellationToken) -> impl Transport<RoleServer> {
    // Non-blocking pipes where they can be had, since Tokio's stdin and stdout hand each line to another thread.
    let (input, output) = stdio_pipes();
    let inner = AsyncRwTransport::new_server(tokio::io::empty(), output);
    Patient { lines: Lines::new(input), inner, complaint: None, in_flight: HashSet::new(), ended }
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
        while !self.ended.is_cancelled() && self.in_flight.len() < MAX_IN_FLIGHT {
            if let Some(complaint) = &mut self.complaint {
                _ = complaint.await;
                self.complaint = None;
            }
            match self.lines.next().await {
                Some(Line::Message(message)) => {
                    self.note(&message);
                    return Some(message);
                }
                Some(Line::Unreadable(error)) => self.complaint = Some(tokio::spawn(self.inner.send(error))),
                None => self.ended.cancel(),
            }
        }
        if self.in_flight.is_empty() { None } else { std::future::pending().await }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}

impl<T: Transport<RoleServer>> Patient<T> {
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
