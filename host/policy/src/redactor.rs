//! Takes secrets, logins and guarded personal data out of what is recorded or shown.

use std::sync::Arc;

use cofferdam_internal_grant::{Cut, Effects, Output, Scrubber};
use cofferdam_internal_text::shorten;
use serde_json::Value;

use crate::credentials::{Credentials, mask_headers, mask_line};
use crate::personal::Screens;

/// Masks the texts of one call. Always mask a text before shortening it, since half a secret would not be found.
#[derive(Clone)]
pub struct Redactor {
    secrets: Arc<Scrubber>,
    screens: Arc<Screens>,
    credentials: Credentials,
}

impl Redactor {
    pub(crate) fn new(secrets: Arc<Scrubber>, screens: Arc<Screens>, credentials: Credentials) -> Self {
        Self { secrets, screens, credentials }
    }

    /// Whether there is nothing to look for.
    pub fn is_idle(&self) -> bool {
        self.secrets.is_empty() && self.screens.is_empty() && self.credentials.is_empty()
    }

    /// `value` without secrets and guarded personal data.
    pub fn masked(&self, mut value: Value) -> Value {
        self.secrets.json(&mut value);
        self.screens.mask(&mut value);
        value
    }

    /// Takes secrets and guarded personal data out of `text`.
    pub fn mask_text(&self, text: &mut String) {
        self.secrets.string(text);
        self.screens.mask_text(text);
    }

    /// [`Self::masked`], also without the logins in headers and URLs.
    pub fn masked_arguments(&self, mut arguments: Value) -> Value {
        mask_headers(&mut arguments);
        self.masked(arguments)
    }

    /// [`Self::masked`], also without the logins that a reply repeats. The caller chooses those, so they are never
    /// looked for in paths, URLs or diffs: it could hide from the ledger what it did.
    pub fn masked_reply(&self, mut reply: Value) -> Value {
        self.credentials.mask(&mut reply);
        self.masked(reply)
    }

    /// Takes logins out of what a tool said, and out of the URLs that were refused for holding one.
    pub fn mask_logins(&self, message: Option<&mut String>, effects: &mut Effects) {
        for text in message.into_iter().chain([&mut effects.stdout, &mut effects.stderr]) {
            self.credentials.mask_text(text);
        }
        for refusal in &mut effects.refused {
            mask_line(&mut refusal.target);
        }
    }

    /// Masks each path, URL and print in `effects`.
    pub fn mask_effects(&self, effects: &mut Effects) {
        if !self.is_idle() {
            effects.for_each_text(|text| self.mask_text(text));
        }
    }

    /// Masks and shortens what a tool says about a cut in its output.
    pub fn mask_cut(&self, cut: &mut Cut) {
        for text in cut.argument.iter_mut().chain([&mut cut.message]) {
            self.mask_text(text);
            *text = shorten(text, 300).into();
        }
    }

    /// Takes only secrets out of a tool's output. Its personal data is left for the guards to judge.
    pub fn scrub_output(&self, output: &mut Output) {
        self.secrets.output(output);
    }

    /// Masks what a command printed before it failed, which passes no guard of results.
    pub fn mask_failed_output(&self, output: &mut Output) {
        if let Output::Json(printed) = output {
            self.screens.mask_result(printed);
        }
    }
}
