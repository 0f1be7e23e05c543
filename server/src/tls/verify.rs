//! Certificate checks for two things that ZooKeeper allows and rustls alone does not:
//! version 1 client certificates, and peers whose certificates do not name their hosts.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use x509_parser::prelude::{ASN1Time, FromDer, SubjectPublicKeyInfo, X509Certificate, X509Version};

/// Adds version 1 certificates, which `openssl x509 -req` long made by default. Such a
/// certificate has no extensions to check, and must be signed directly by a trusted authority.
#[derive(Debug)]
pub(super) struct ClientVerifier {
    pub modern: Arc<dyn ClientCertVerifier>,
    pub authorities: Vec<CertificateDer<'static>>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn version_1<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    let (rest, certificate) = X509Certificate::from_der(der).ok()?;
    let plain = certificate.version() == X509Version::V1 && certificate.extensions().is_empty();
    (rest.is_empty() && plain).then_some(certificate)
}

/// Whether one of `algorithms` that fits the kind of key accepts the signature.
fn signed_by(
    key: &SubjectPublicKeyInfo<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    algorithms.iter().any(|algorithm| {
        let kind = algorithm.public_key_alg_id();
        key.raw.windows(kind.len()).take(8).any(|window| window == &kind[..])
            && algorithm.verify_signature(&key.subject_public_key.data, message, signature).is_ok()
    })
}

impl ClientVerifier {
    fn issued(&self, authority: &X509Certificate<'_>, certificate: &X509Certificate<'_>) -> bool {
        let is_authority = authority.is_ca() || authority.version() == X509Version::V1;
        let message = certificate.tbs_certificate.as_ref();
        let signature = &certificate.signature_value.data;
        is_authority
            && matches!(authority.name_constraints(), Ok(None))
            && authority.subject().as_raw() == certificate.issuer().as_raw()
            && signed_by(authority.public_key(), self.algorithms.all, message, signature)
    }

    fn verify_handshake(
        &self,
        certificate: &X509Certificate<'_>,
        message: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if schemes.any(|(_, algorithms)| {
            signed_by(certificate.public_key(), algorithms, message, signed.signature())
        }) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.modern.client_auth_mandatory()
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.modern.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let Some(certificate) = version_1(leaf) else {
            return self.modern.verify_client_cert(leaf, intermediates, now);
        };
        let now = ASN1Time::from_timestamp(now.as_secs().cast_signed());
        if !now.is_ok_and(|now| certificate.validity().is_valid_at(now)) {
            return Err(CertificateError::Expired.into());
        }
        let mut authorities = self.authorities.iter().filter_map(|der| X509Certificate::from_der(der).ok());
        if authorities.any(|(_, authority)| self.issued(&authority, &certificate)) {
            return Ok(ClientCertVerified::assertion());
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1(leaf) {
            Some(certificate) => self.verify_handshake(&certificate, message, signed),
            None => self.modern.verify_tls12_signature(message, leaf, signed),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = version_1(leaf) else {
            return self.modern.verify_tls13_signature(message, leaf, signed);
        };
        let key = certificate.public_key().raw.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.modern.supported_verify_schemes()
    }
}

/// Checks a peer's chain but not its name: `ssl.quorum.hostnameVerification=false`.
#[derive(Debug)]
pub(super) struct AnyHostName(pub Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyHostName {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // The name is checked last, so this error means that all else is in order.
        match self.0.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
