//! Stdin and stdout that need no other thread, as Tokio's own do for each line.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::io::stdio_pipes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;

/// Messages that are ready together leave in one write.
pub(super) struct Output {
    ready: Mutex<Vec<u8>>,
    stream: tokio::sync::Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
}

/// Node gives a child sockets where other programs give it pipes.
fn socket(stream: impl AsFd) -> Option<std::os::unix::net::UnixStream> {
    let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok()?.file_type().is_socket().then(|| OwnedFd::from(file).into())
}

pub(super) fn open() -> io::Result<(Input, Arc<Output>)> {
    let register = |socket: std::os::unix::net::UnixStream| {
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket))
    };
    let (input, stream): (Input, Box<dyn AsyncWrite + Send + Unpin>) =
        match socket(io::stdin()).zip(socket(io::stdout())) {
            Some((input, output)) => (Box::new(register(input)?), Box::new(register(output)?)),
            None => {
                let (input, output) = stdio_pipes();
                (Box::new(input), Box::new(output))
            }
        };
    Ok((input, Output { ready: Mutex::default(), stream: stream.into() }.into()))
}

impl Output {
    /// The future ends once the message is written.
    pub(super) fn send(
        self: &Arc<Self>,
        message: &ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + use<> {
        let line = serde_json::to_vec(message).map(|mut line| {
            line.push(b'\n');
            self.ready.lock().append(&mut line);
        });
        let output = self.clone();
        async move {
            line?;
            let mut stream = output.stream.lock().await;
            let ready = std::mem::take(&mut *output.ready.lock());
            stream.write_all(&ready).await?;
            stream.flush().await
        }
    }
}
