//! What a form's handler tells the page that it redirects to. It travels in a cookie, so any replica can show it, and it
//! is shown once, so a reload cannot repeat what is no longer true.

use axum::http::{HeaderMap, HeaderName, header};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cofferdam_internal_store::serving::hash_of;
use maud::{Markup, html};

use super::parts::text;

const COOKIE: &str = "cofferdam_notice";
/// A browser drops a cookie of over 4 KiB.
const MAX_BYTES: usize = 2000;

#[derive(Clone)]
pub(super) struct Notice {
    /// `good` if the form has done what it was for, `bad` if that was refused, and `plain` if it had been done before.
    tone: &'static str,
    message: String,
}

pub(super) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.to_str()).flat_map(|line| line.split(';'));
    cookies.filter_map(|pair| pair.trim().split_once('=')).find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// Another server on the same host can set this cookie, and does not know the login's secret.
fn seal(secret: &str, value: &str) -> String {
    hash_of(&format!("notice {value} {secret}"))
}

fn set_cookie(value: &str, seconds: u32) -> (HeaderName, String) {
    (header::SET_COOKIE, format!("{COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict"))
}

impl Notice {
    pub(super) fn done(message: impl Into<String>) -> Self {
        Self { tone: "good", message: message.into() }
    }

    pub(super) fn remark(message: impl Into<String>) -> Self {
        Self { tone: "plain", message: message.into() }
    }

    pub(super) fn refused(message: impl Into<String>) -> Self {
        Self { tone: "bad", message: message.into() }
    }

    pub(super) fn is_remark(&self) -> bool {
        self.tone == "plain"
    }

    /// The one that was left for the login with this `secret`.
    pub(super) fn read(headers: &HeaderMap, secret: &str) -> Option<Self> {
        let (value, _) =
            cookie(headers, COOKIE)?.split_once('.').filter(|(value, given)| seal(secret, value) == *given)?;
        let (tone, message) = value.split_once(':')?;
        let message = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(message).ok()?).ok()?;
        Some(Self { tone: ["good", "plain", "bad"].into_iter().find(|known| *known == tone)?, message })
    }

    /// Sends the login with this `secret` to the page at `address`, which shows this.
    pub(super) fn show_at(self, address: &str, secret: &str) -> Response {
        let message = &self.message[..self.message.floor_char_boundary(MAX_BYTES)];
        let value = format!("{}:{}", self.tone, BASE64_URL_SAFE_NO_PAD.encode(message));
        ([set_cookie(&format!("{value}.{}", seal(secret, &value)), 60)], Redirect::to(address)).into_response()
    }

    /// The header for the page that has shown it.
    pub(super) fn removal() -> (HeaderName, String) {
        set_cookie("", 0)
    }

    pub(super) fn draw(&self) -> Markup {
        html! { p.card.told.(self.tone) role=(if self.tone == "bad" { "alert" } else { "status" }) { (text(&self.message)) } }
    }
}
