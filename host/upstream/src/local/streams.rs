//! Reads what a local server prints, within bounds.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use cofferdam_internal_grant::Scrubber;
use parking_lot::Mutex;
use regex::bytes::{Captures, Regex};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader, ReadBuf};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::outbound::Outbound;

/// The end of stderr that is kept.
const TAIL: usize = 4000;
/// A server's output closes a moment before its stderr does.
const END_PATIENCE: Duration = Duration::from_millis(500);

/// The bytes that a server may write to its standard output during one call.
#[derive(Clone)]
pub(super) struct Allowance {
    used: Arc<AtomicU64>,
    limit: u64,
}

/// A stream that fails once its allowance is spent.
pub(super) struct Limited<R>(R, Allowance);

impl Allowance {
    pub(super) fn new(limit: u64) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub(super) fn renew(&self) {
        self.used.store(0, Relaxed);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }

    pub(super) fn limit<R>(&self, stream: R) -> Limited<R> {
        Limited(stream, self.clone())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Limited<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.1.is_spent() {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        self.1.used.fetch_add((buffer.filled().len() - before) as u64, Relaxed);
        Poll::Ready(Ok(()))
    }
}

/// JavaScript writes half of a surrogate pair when it has cut a text inside an emoji. That is no valid JSON text, and the
/// whole message would be skipped, so U+FFFD takes its place.
pub(super) fn without_lone_surrogates(
    stream: impl AsyncRead + Unpin + Send + 'static,
) -> impl AsyncRead + Unpin + Send {
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok());
    let lines = futures::stream::try_unfold(BufReader::new(stream), async |mut stream| {
        let mut line = Vec::new();
        stream.read_until(b'\n', &mut line).await?;
        if let Some(escape) = &*ESCAPE {
            let mend =
                |found: &Captures<'_>| if found.get(1).is_some() { br"\ufffd".into() } else { found[0].to_vec() };
            line = escape.replace_all(&line, mend).into();
        }
        io::Result::Ok((!line.is_empty()).then(|| (bytes::Bytes::from(line), stream)))
    });
    StreamReader::new(Box::pin(futures::StreamExt::fuse(lines)))
}

/// The end of what a server has printed to stderr, without secrets.
pub(super) struct Stderr {
    tail: Arc<Mutex<Tail>>,
    scrubber: Arc<Scrubber>,
    ended: CancellationToken,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

/// Puts what has been printed in the effects of a call when it is dropped.
pub(super) struct Handover<'a>(&'a Stderr, &'a Outbound);

impl Drop for Handover<'_> {
    fn drop(&mut self) {
        self.1.record.lock().effects.stderr = self.0.take();
    }
}

impl Stderr {
    pub(super) fn follow(pipe: std::process::ChildStderr, scrubber: Arc<Scrubber>) -> io::Result<Self> {
        let (mut pipe, tail) = (tokio::process::ChildStderr::from_std(pipe)?, Arc::<Mutex<Tail>>::default());
        let (kept, ended) = (tail.clone(), CancellationToken::new());
        let on_end = ended.clone().drop_guard();
        let reader = tokio::spawn(async move {
            let (_on_end, mut chunk) = (on_end, vec![0; 16 << 10]);
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                let mut tail = kept.lock();
                tail.bytes.extend_from_slice(&chunk[..length]);
                let excess = tail.bytes.len().saturating_sub(TAIL);
                tail.bytes.drain(..excess);
                tail.is_cut |= excess > 0;
            }
        });
        Ok(Self { tail, scrubber, ended, _reader: AbortOnDropHandle::new(reader) })
    }

    pub(super) async fn wait_for_end(&self) {
        _ = tokio::time::timeout(END_PATIENCE, self.ended.cancelled()).await;
    }

    /// What has been printed since this was last called.
    pub(super) fn take(&self) -> String {
        let Tail { bytes, is_cut } = std::mem::take(&mut *self.tail.lock());
        let whole = if is_cut { self.scrubber.after_cut(&bytes) } else { &bytes };
        String::from_utf8_lossy(&self.scrubber.bytes(whole)).into()
    }

    pub(super) fn hand_over_on_drop<'a>(&'a self, outbound: &'a Outbound) -> Handover<'a> {
        Handover(self, outbound)
    }
}
