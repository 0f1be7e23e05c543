//! Whom a client trusts, and how it proves itself.

use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// TLS settings, for [`Builder::tls`](crate::Builder::tls).
#[derive(Clone)]
#[must_use]
pub struct Tls {
    config: ClientTlsConfig,
    server_name: Option<String>,
}

impl Tls {
    /// Trusts servers whose certificate one of these authorities signed, given as PEM.
    pub fn new(authorities: impl AsRef<[u8]>) -> Self {
        let config = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authorities));
        Self { config, server_name: None }
    }

    /// Presents this certificate chain, for mutual TLS. Both it and its key are PEM.
    pub fn identity(mut self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.config = self.config.identity(Identity::from_pem(certificate, key));
        self
    }

    /// Expects this name in every member's certificate, rather than the host that was dialled.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    pub(crate) fn for_host(&self, host: &str) -> ClientTlsConfig {
        self.config.clone().domain_name(self.server_name.as_deref().unwrap_or(host))
    }
}
