//! `cofferdam serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use cofferdam_internal_gate::{Caller, Options};
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_server::{Metrics, Setup, Tls, serve_http, served_workspace};
use cofferdam_internal_store::serving::new_secret;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::args::Common;
use crate::args::serve::Serve;
use crate::failure::{Result, failure, usage};
use crate::open::options;
use crate::runtime::catch_interrupts;
use crate::terminal;

const TOKEN: &str = "COFFERDAM_TOKEN";
const MIN_TOKEN: usize = 16;
const BACKLOG: u32 = 1024;

/// The token in the environment, if there is one.
fn given_token(listen: SocketAddr) -> Result<Option<String>> {
    let Some(token) = std::env::var_os(TOKEN) else { return Ok(None) };
    let fix = "set it to a random text, as from `openssl rand -hex 32`, or unset it to have one made";
    let token = token.to_string_lossy().trim().to_owned();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(usage(format!("{TOKEN} is empty, or holds a space or a character outside ASCII; {fix}")));
    }
    let is_short = format!("{TOKEN} has fewer than {MIN_TOKEN} characters, so it can be guessed; {fix}");
    match token.len() < MIN_TOKEN {
        true if !listen.ip().is_loopback() => return Err(usage(is_short)),
        true => terminal::warn(&is_short),
        false => {}
    }
    Ok(Some(token))
}

fn bind(address: SocketAddr) -> std::io::Result<tokio::net::TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn run(common: &Common, Serve { listen, tls_cert, tls_key, behind_proxy }: Serve) -> Result {
    let (given, began, metrics) = (given_token(listen)?, SystemTime::now(), Arc::<Metrics>::default());
    let tls = tls_cert
        .zip(tls_key.as_ref())
        .map(|(chain, key)| Tls::read(&chain, key))
        .transpose()
        .map_err(|error| usage(error.to_string()))?;
    if tls.is_none() && !behind_proxy && !listen.ip().to_canonical().is_loopback() {
        return Err(usage(format!(
            "other machines can reach {listen}, and plain HTTP would show them every token and call. Give --tls-cert and --tls-key, or --behind-proxy if a proxy in front ends TLS"
        )));
    }
    let hidden = tls_key.iter().flat_map(std::path::absolute).collect();
    let harness = common.harness_with(Options { observer: Some(metrics.observer()), hidden, ..options(None) })?;
    let gate = &harness.gate;
    let serve = &gate.config().serve;
    serve.webhook().and(serve.webhook_proxy())?;
    gate.config().check_served_flows()?;
    gate.check_restrictions().await?;
    if common.role.is_some() {
        gate.check_role(&*gate.run(Caller { role: common.role.clone(), ..Caller::default() })?)?;
    }
    let cannot_listen =
        |error| failure(Reason::Listen, format!("{listen} cannot be used: {error}; name another with --listen"));
    let listener = bind(listen).map_err(cannot_listen)?;
    let (address, scheme) =
        (listener.local_addr().map_err(cannot_listen)?, if tls.is_some() { "https" } else { "http" });
    let (url, stop) = (format!("{scheme}://{address}"), catch_interrupts());
    let made = given.is_none().then(new_secret);
    if common.json {
        terminal::line(json!({ "url": url, "token": made }));
    } else {
        terminal::line(format!("Listening on {url}, with the console at / and MCP at /mcp."));
        made.iter().for_each(|token| terminal::line(format!("Operator token: {token}")));
        made.iter().for_each(|_| {
            terminal::note(&format!("It is shown once, and ends with this process. Set {TOKEN} to keep one."))
        });
    }
    let setup = Setup {
        live: served_workspace(harness, began).await,
        metrics,
        secret: given.or(made).unwrap_or_default(),
        role: common.role.clone(),
        options: || options(None),
        warn: terminal::warn,
        address,
        tls,
    };
    tokio::spawn(serve_http(listener, setup, stop)).await.map_err(|error| failure(Reason::Internal, error))??;
    Ok(Status::Ok)
}
