//! An operator's login, the pages that it visits and the forms that it sends.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cofferdam_internal_gate::LedgerError;
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_store::serving::{Token, hash_of};
use cofferdam_internal_text::Size;
use maud::{Markup, html};

use super::address::{Fields, is_in_console};
use super::in_browser::respond;
use super::notice::{Notice, cookie};
use crate::http::{App, Refusal, auth, read_body};
use crate::server::Server;

const COOKIE: &str = "cofferdam_login";
const LASTS: Duration = Duration::from_secs(12 * 3600);
/// Room for the paths of an undo, which have come in the address of its preview.
const MAX_FORM: Size = Size(96 << 10);
/// The fields that a form's own page reads from its address, so that what was typed is there again.
const DRAFT: [&str; 5] = ["scope", "reason", "for", "path", "since"];
const NOT_SENT: &str = "Nothing was done, since your login had expired. Check the form, and send it again.";

/// An operator who has logged in.
#[derive(Clone)]
pub(super) struct Login {
    pub(super) token: Token,
    secret: String,
}

/// A request for a page.
pub(super) struct Visit {
    pub(super) login: Login,
    pub(super) path: String,
    pub(super) query: Fields,
    /// What the form that has led here has to say.
    pub(super) notice: Option<Notice>,
    /// Why this server refuses every call. The page's frame finds that out.
    pub(super) config_fault: Option<String>,
}

/// A form that came from a page which this login was given.
pub(super) struct Form {
    pub(super) login: Login,
    pub(super) fields: Fields,
    /// The page of this form, with what was typed into it.
    pub(super) back: String,
}

impl Login {
    fn csrf(&self) -> String {
        hash_of(&format!("csrf {}", self.secret))
    }

    /// Every form holds this.
    pub(super) fn proof(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.csrf()); }
    }
}

impl Form {
    /// Redirects to a page that shows `notice`.
    pub(super) fn go_to(&self, address: &str, notice: Notice) -> Response {
        notice.show_at(address, &self.login.secret)
    }

    /// Redirects to the form, which says why nothing was done.
    pub(super) fn refuse(&self, why: impl Into<String>) -> Response {
        self.go_to(&self.back, Notice::refused(why))
    }
}

/// A form is posted to the address of its own page, or else names that page. One that lifts a switch has no draft, since
/// its fields would turn up in the form that sets one.
fn page_of_form(path: &str, fields: &Fields) -> String {
    fields.get("back").filter(|back| is_in_console(back)).map_or_else(|| fields.only(&DRAFT).at(path), Into::into)
}

/// What a login stores of its token. The token of the environment may be guessable, so its plain hash is never stored.
fn seal(server: &Server, token_hash: &str, secret: &str) -> String {
    if token_hash == server.operator_hash { hash_of(&format!("{secret} {token_hash}")) } else { token_hash.into() }
}

/// The token is looked up each time, so revoking it ends its logins.
fn login(server: &Server, headers: &HeaderMap) -> Result<Option<Login>, LedgerError> {
    let Some(secret) = cookie(headers, COOKIE) else { return Ok(None) };
    let token = match server.state.login(secret)? {
        Some(sealed) if sealed == seal(server, &server.operator_hash, secret) => Some(server.operator.clone()),
        Some(sealed) => server.state.token(&sealed)?,
        None => None,
    };
    Ok(token.filter(|token| token.is_operator).map(|token| Login { token, secret: secret.into() }))
}

async fn fields(body: Body) -> Result<Fields, Refusal> {
    Ok(Fields::parse(&read_body(body, MAX_FORM, "write less").await?))
}

/// The form to log in.
#[derive(Default)]
struct LoginForm<'a> {
    next: &'a str,
    /// Whether a form was sent with no login, and has done nothing.
    follows_form: bool,
    /// Whether a link on another site has led here. A browser then sends no cookie, though it may have one.
    follows_link: bool,
    complaint: Option<&'a str>,
}

impl LoginForm<'_> {
    fn respond(&self, code: StatusCode) -> Response {
        let body = html! {
            main.narrow {
                h1 { img src="/console/icon.svg" alt="" width="26" height="26"; " Cofferdam" }
                form.card method="post" action="/console/login" {
                    @if self.follows_form {
                        p.bad role="alert" { "Your login has expired, so nothing was done. Log in to return to the form." }
                        input type="hidden" name="unsent" value="true";
                    }
                    @if let Some(complaint) = self.complaint { p.bad role="alert" { (complaint) } }
                    input type="hidden" name="next" value=(self.next);
                    label { "Operator token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                    p.dim { "Your own operator token, or the value of " code { "COFFERDAM_TOKEN" } ", or the token that the server printed when it started." }
                    button.primary { "Log in" }
                }
                @if self.follows_link && is_in_console(self.next) { p { a href=(self.next) { "Continue, if you are logged in already" } } }
            }
        };
        respond(code, "Log in", body)
    }
}

/// Passes on a request that comes with a login, and answers any other with the form to log in.
pub(crate) async fn require_login(server: &Server, mut request: Request, next: Next) -> Result<Response, Refusal> {
    if let Some(login) = login(server, request.headers())? {
        request.extensions_mut().insert(login);
        return Ok(next.run(request).await);
    }
    let (Parts { method, uri, headers, .. }, body) = request.into_parts();
    let follows_form = method == Method::POST && uri.path() != "/console/logout";
    let next = match follows_form {
        true => page_of_form(uri.path(), &fields(body).await.unwrap_or_default()),
        false => uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
    };
    let follows_link = headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site");
    let form = LoginForm { next: &next, follows_form, follows_link, complaint: None };
    Ok(form.respond(if uri.path() == "/" { StatusCode::OK } else { StatusCode::UNAUTHORIZED }))
}

impl FromRequestParts<App> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Refusal> {
        let (login, query) =
            (auth::sender::<Login>(parts)?, Fields::parse(parts.uri.query().unwrap_or_default().as_bytes()));
        let notice = Notice::read(&parts.headers, &login.secret);
        Ok(Self { login, path: parts.uri.path().into(), query, notice, config_fault: None })
    }
}

impl FromRequest<App> for Form {
    type Rejection = Response;

    async fn from_request(request: Request, _: &App) -> Result<Self, Response> {
        let (parts, body) = request.into_parts();
        let login: Login = auth::sender(&parts).map_err(IntoResponse::into_response)?;
        let fields = fields(body).await.map_err(IntoResponse::into_response)?;
        // As hashes, so that the time of the comparison gives nothing away.
        if fields.get("csrf").map(hash_of) != Some(hash_of(&login.csrf())) {
            let message = "nothing was done, since this form did not come from a page of this login; go back, and load the page again";
            return Err(Refusal::new(StatusCode::FORBIDDEN, Status::Denied, Reason::Csrf, message).into_response());
        }
        Ok(Self { back: page_of_form(parts.uri.path(), &fields), login, fields })
    }
}

fn set_cookie(mut response: Response, secret: &str, lasts: Duration, is_https: bool) -> Response {
    let secure = if is_https { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={secret}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lasts.as_secs());
    if let Ok(cookie) = HeaderValue::try_from(cookie) {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    response
}

pub(super) async fn log_in(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let fields = fields(body).await?;
    let (next, follows_form) =
        (fields.get("next").filter(|next| is_in_console(next)).unwrap_or("/"), fields.get("unsent").is_some());
    let hash = hash_of(fields.get("token").unwrap_or_default());
    let complaint = match server.token(&hash)? {
        None => "That token is unknown or revoked.",
        Some(token) if !token.is_operator => "That token is a caller's. The console needs an operator's.",
        Some(_) => {
            let secret = server.state.log_in(LASTS, |secret| seal(&server, &hash, secret))?;
            let is_behind_tls =
                headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
            let redirect = if follows_form {
                Notice::refused(NOT_SENT).show_at(next, &secret)
            } else {
                Redirect::to(next).into_response()
            };
            return Ok(set_cookie(redirect, &secret, LASTS, server.has_tls || is_behind_tls));
        }
    };
    Ok(LoginForm { next, follows_form, complaint: Some(complaint), ..LoginForm::default() }
        .respond(StatusCode::UNAUTHORIZED))
}

pub(super) async fn log_out(State(server): State<Arc<Server>>, form: Form) -> Result<Response, Refusal> {
    server.state.log_out(&form.login.secret)?;
    Ok(set_cookie(Redirect::to("/").into_response(), "", Duration::ZERO, false))
}
