//! HTTPS, with the server's own certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_http::choose_tls_provider;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

/// A certificate with its key.
#[derive(Clone)]
pub struct Tls(pub(crate) TlsAcceptor);

/// Why the files give no certificate to serve with.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum BadTls {
    #[error("no certificate can be read from {}: {}; give --tls-cert a PEM file with the certificate and its chain", .0.display(), .1)]
    Certificate(PathBuf, pem::Error),
    #[error("no private key can be read from {}: {}; give --tls-key a PEM file with no passphrase", .0.display(), .1)]
    Key(PathBuf, pem::Error),
    #[error(
        "the certificate and the key cannot be used together: {0}; give --tls-key the key of the first certificate in --tls-cert"
    )]
    Pair(#[from] rustls::Error),
}

impl Tls {
    /// Reads two PEM files.
    ///
    /// # Errors
    /// One cannot be read, or they do not belong together.
    pub fn read(chain: &Path, key: &Path) -> Result<Self, BadTls> {
        choose_tls_provider();
        let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates =
            certificates.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) });
        let certificates = certificates.map_err(|error| BadTls::Certificate(chain.into(), error))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| BadTls::Key(key.into(), error))?;
        let provider =
            CryptoProvider::get_default().ok_or_else(|| rustls::Error::General("there is no TLS provider".into()))?;
        let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let config = builder.with_no_client_auth().with_single_cert(certificates, key)?;
        Ok(Self(Arc::new(config).into()))
    }
}
