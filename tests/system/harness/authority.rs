//! Certificates, made on the spot.

use latchd_client::Tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for loopback and its key, in one PEM text.
    pub fn issue(&self) -> String {
        let (params, key) = (CertificateParams::new(["127.0.0.1".to_owned()]), KeyPair::generate().unwrap());
        params.unwrap().signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }

    /// For a client that trusts this authority, and has a certificate of its.
    pub fn client(&self) -> Tls {
        let identity = self.issue();
        Tls::new(self.pem()).identity(&identity, &identity)
    }
}
