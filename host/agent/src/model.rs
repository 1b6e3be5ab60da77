//! A configured engine: its price, its window and its retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cofferdam_internal_engine::{Chat, EngineError, ErrorKind, Message, Prompt, Usage};
use tracing::Instrument;

use crate::config::Engine;
use crate::context::{BYTES_PER_TOKEN, size};
use crate::cost::Price;
use crate::progress::{Progress, Watcher};
use crate::record::{Lost, Step};
use crate::telemetry::{self, ModelLabels, Task};

/// A provider that asks for a longer wait is as good as down.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);

/// How often a failed request to a provider is sent again.
#[derive(Clone, Copy)]
pub(crate) struct Retries(u32);

impl Retries {
    pub(crate) fn of(engine: &Engine) -> Self {
        Self(engine.retries.unwrap_or(Engine::RETRIES))
    }

    /// The wait before another attempt, if there is to be one.
    pub(crate) fn wait(self, error: &EngineError, failures: u32) -> Option<Duration> {
        error.wait(failures).filter(|wait| failures <= self.0 && *wait <= LONGEST_WAIT)
    }
}

/// What to do about a reply that the provider could not read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfUnreadable {
    /// Send the same prompt again, as after a transient failure.
    Retry,
    /// Fail at once, so that the caller can tell the model.
    Fail,
}

pub(crate) struct Model {
    chat: Arc<dyn Chat>,
    /// `PROVIDER/MODEL`.
    pub(crate) name: String,
    provider: &'static str,
    /// The tokens that a prompt may have.
    pub(crate) window: u64,
    /// Where the config describes it.
    pub(crate) table: String,
    price: Option<Price>,
    retries: Retries,
}

impl Model {
    pub(crate) fn new(engine: &Engine, table: String, provider: &'static str, chat: Arc<dyn Chat>) -> Self {
        let window = engine.context_window.as_ref().map_or(Engine::WINDOW, |window| window.get_ref().get());
        let reply = engine.max_output_tokens.as_ref().map_or(0, |tokens| *tokens.get_ref());
        Self {
            chat,
            name: engine.model.get_ref().clone(),
            provider,
            window: window.saturating_sub(reply).max(window / 4),
            table,
            price: engine.price,
            retries: Retries::of(engine),
        }
    }

    pub(crate) fn labels(&self) -> ModelLabels<'_> {
        ModelLabels { provider: self.provider, name: self.name.split_once('/').map_or(&self.name, |(_, name)| name) }
    }

    /// Whether its server shortens a prompt that is too long, where others refuse it.
    pub(crate) fn truncates_silently(&self) -> bool {
        self.provider == "ollama"
    }

    pub(crate) async fn context_length(&self) -> Option<u64> {
        self.chat.context_length().await
    }

    /// Makes one attempt at a prompt of a few tokens.
    pub(crate) async fn answers(&self) -> Result<(), EngineError> {
        let messages = [Message::User("Reply with the word OK.".into())];
        self.chat.complete(Prompt { messages: &messages, ..Prompt::default() }, &|_| {}).await.map(drop)
    }

    pub(crate) fn lost(&self, input: u64) -> Option<Lost> {
        (input > 0).then(|| Lost { input, cost: self.price.map(|price| price.of(Usage { input, ..Usage::default() })) })
    }

    /// One reply to a prompt of about `tokens`, after as many attempts as it takes and may. Dropping the future abandons
    /// a request and a wait alike. Each attempt that begins and gives no reply adds to `lost`.
    pub(crate) async fn complete(
        &self,
        prompt: Prompt<'_>,
        tokens: u64,
        if_unreadable: IfUnreadable,
        lost: &AtomicU64,
        task: &Task,
        watch: &Watcher,
    ) -> Result<Step, EngineError> {
        let mut failures = 0;
        let reply = loop {
            let (span, started) = (task.chat(self.labels(), failures), Instant::now());
            let has_begun = AtomicBool::new(false);
            let on_text = |text: &str| {
                lost.fetch_add(if has_begun.swap(true, Relaxed) { 0 } else { tokens }, Relaxed);
                watch(Progress::Text(text));
            };
            let attempt = self.chat.complete(prompt, &on_text).instrument(span.clone()).await;
            telemetry::chat_ended(span, self.labels(), &attempt, started.elapsed());
            let error = match attempt {
                Ok(reply) => {
                    lost.fetch_sub(if has_begun.into_inner() { tokens } else { 0 }, Relaxed);
                    break reply;
                }
                Err(error) => error,
            };
            if error.kind == ErrorKind::Unreadable && if_unreadable == IfUnreadable::Fail {
                return Err(error);
            }
            failures += 1;
            let Some(wait) = self.retries.wait(&error, failures) else {
                return Err(error);
            };
            watch(Progress::Retry { why: &error.message, wait });
            tokio::time::sleep(wait).await;
        };
        let guess = || {
            let output = (size(&Message::Model(reply.turn.clone())) / BYTES_PER_TOKEN) as u64;
            Usage { input: tokens, output, ..Usage::default() }
        };
        // No prompt has no tokens, so a provider that says so has not counted.
        let reported = reply.usage.filter(|usage| usage.input > 0);
        let usage = reported.unwrap_or_else(guess);
        let cost = self.price.map(|price| price.of(usage));
        Ok(Step {
            model: self.name.clone(),
            estimated: reported.is_none(),
            turn: reply.turn,
            ending: reply.ending,
            usage,
            cost,
        })
    }
}
