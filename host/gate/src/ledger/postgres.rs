//! A blocking connection to PostgreSQL that connects again after it is lost.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use cofferdam_internal_sandbox::{choose_tls_provider, describe};
use futures::TryStreamExt;
use rusqlite::types::Value;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::task::JoinHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::LedgerError;
use super::sql::{Params, Row, owned};

/// Longer than the server lets a statement wait for a lock.
const PATIENCE: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A replica that freezes within a transaction loses its connection, and with it the turn to write.
const SETTINGS: &str =
    "SET search_path = cofferdam; SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '8s'";
/// Writers take turns, since each event's hash covers the one before. The key is "coffer" in ASCII.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(109330228405618)";
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// Connections have a thread of their own, since their callers block.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

pub(crate) struct Link {
    config: Config,
    session: RefCell<Option<Session>>,
    in_transaction: Cell<bool>,
    patience: Cell<Duration>,
}

struct Session {
    client: Arc<Client>,
    statements: HashMap<String, Statement>,
    socket: JoinHandle<Result<(), tokio_postgres::Error>>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

/// Runs work that waits for the network, and lets the other tasks of this thread move to another meanwhile.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// A database on another machine is reached with TLS, unless the URL says `sslmode=disable`.
pub(crate) fn parse_url(url: &str) -> Result<Config, String> {
    let mut config: Config = url.parse().map_err(|error| describe(&error))?;
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    if config.get_hosts().is_empty() {
        return Err("it names no host".into());
    }
    if config.get_ssl_mode() == SslMode::Prefer {
        let stays_here =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if stays_here { SslMode::Disable } else { SslMode::Require });
    }
    config.application_name("cofferdam").connect_timeout(CONNECT_TIMEOUT);
    Ok(config)
}

fn failed(error: impl Error + 'static) -> LedgerError {
    LedgerError::Postgres(describe(&error))
}

impl Link {
    pub(super) fn new(config: Config) -> Self {
        Self { config, session: None.into(), in_transaction: false.into(), patience: PATIENCE.into() }
    }

    pub(super) fn be_patient(&self) {
        self.patience.set(Duration::MAX);
    }

    fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
    ) -> Result<T, LedgerError> {
        let runtime = RUNTIME.as_ref().map_err(|error| LedgerError::Postgres(error.to_string()))?;
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = runtime.spawn(async move { _ = sender.send(work.await) });
        let Ok(done) = receiver.recv_timeout(self.patience.get()) else {
            task.abort();
            self.session.take();
            return Err(LedgerError::Postgres("it did not answer in time".into()));
        };
        done.map_err(failed)
    }

    fn connect(&self) -> Result<Session, LedgerError> {
        let config = self.config.clone();
        let tls = (config.get_ssl_mode() != SslMode::Disable).then(|| {
            choose_tls_provider();
            rustls::ClientConfig::with_platform_verifier()
        });
        let tls = tls.transpose().map_err(failed)?.map(MakeRustlsConnect::new);
        self.wait(async move {
            let (client, socket) = match tls {
                Some(tls) => config.connect(tls).await.map(|(client, socket)| (client, tokio::spawn(socket)))?,
                None => config.connect(NoTls).await.map(|(client, socket)| (client, tokio::spawn(socket)))?,
            };
            let session = Session { client: client.into(), statements: HashMap::new(), socket };
            session.client.batch_execute(SETTINGS).await.map(|()| session)
        })
    }

    fn client(&self) -> Result<Arc<Client>, LedgerError> {
        let open = self.session.borrow().as_ref().map(|session| session.client.clone());
        match open.filter(|client| !client.is_closed()) {
            Some(client) => Ok(client),
            // INVARIANT: the rest of a transaction never runs on a new connection, outside of it.
            None if self.in_transaction.get() => Err(LedgerError::Postgres("the connection was lost".into())),
            None => {
                let session = self.connect()?;
                Ok(self.session.borrow_mut().insert(session).client.clone())
            }
        }
    }

    pub(super) fn batch(&self, sql: &str) -> Result<(), LedgerError> {
        let (client, sql) = (self.client()?, sql.to_owned());
        self.wait(async move { client.batch_execute(&sql).await })
    }

    /// The rows, and how many were changed.
    pub(super) fn query(&self, sql: &str, params: Params<'_>) -> Result<(Vec<Row>, usize), LedgerError> {
        let (client, params) = (self.client()?, Vec::from_iter(params.iter().map(|param| Bound(owned(param.cell())))));
        let known = self.session.borrow().as_ref().and_then(|session| session.statements.get(sql).cloned());
        let statement = match known {
            Some(statement) => statement,
            None => {
                let (client, text) = (client.clone(), sql.replace('?', "$"));
                let statement = self.wait(async move { client.prepare(&text).await })?;
                if let Some(session) = &mut *self.session.borrow_mut() {
                    session.statements.insert(sql.into(), statement.clone());
                }
                statement
            }
        };
        self.wait(async move {
            let (mut stream, mut rows) = (std::pin::pin!(client.query_raw(&statement, params).await?), Vec::new());
            while let Some(row) = stream.try_next().await? {
                rows.push(Row((0..row.len()).map(|index| cell(&row, index)).collect::<Result<_, _>>()?));
            }
            Ok((rows, stream.rows_affected().unwrap_or(0) as usize))
        })
    }

    pub(super) fn transaction<T>(
        &self,
        writes: bool,
        work: impl FnOnce() -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        self.client()?;
        self.in_transaction.set(true);
        let done = self
            .batch(if writes { BEGIN_WRITE } else { BEGIN_READ })
            .and_then(|()| work())
            .and_then(|value| self.batch("COMMIT").map(|()| value));
        if done.is_err() && self.batch("ROLLBACK").is_err() {
            self.session.take();
        }
        self.in_transaction.set(false);
        done
    }
}

fn cell(row: &tokio_postgres::Row, index: usize) -> Result<Value, tokio_postgres::Error> {
    Ok(match *row.columns()[index].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index)?.into(),
        Type::INT4 => row.try_get::<_, Option<i32>>(index)?.into(),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.into(),
        _ => row.try_get::<_, Option<String>>(index)?.into(),
    })
}

#[derive(Debug)]
struct Bound(Value);

impl ToSql for Bound {
    fn to_sql(&self, kind: &Type, out: &mut bytes::BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match &self.0 {
            Value::Null => Ok(IsNull::Yes),
            Value::Integer(number) => number.to_sql_checked(kind, out),
            Value::Real(number) => number.to_sql_checked(kind, out),
            Value::Text(text) => super::storable(text).to_sql_checked(kind, out),
            Value::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_database_on_this_machine_is_reached_without_tls_unasked() {
        for (url, mode) in [
            ("postgres://127.0.0.1/db", SslMode::Disable),
            ("postgres:///db?host=/run/postgresql", SslMode::Disable),
            ("postgres://localhost/db?sslmode=require", SslMode::Require),
            ("postgres://db.example/db", SslMode::Require),
            ("postgres://localhost/db?hostaddr=10.0.0.1", SslMode::Require),
            ("postgres://db.example/db?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(parse_url(url).map(|config| config.get_ssl_mode()), Ok(mode), "{url}");
        }
    }
}
