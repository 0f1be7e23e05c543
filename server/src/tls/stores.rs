//! Certificates and keys from PEM, PKCS12 and JKS files.

use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use x509_parser::der_parser::asn1_rs::{Sequence, ToDer};
use x509_parser::der_parser::parse_der;

use super::error::TlsError;
use crate::settings::Store;

type Failure = Box<dyn std::error::Error>;

/// With a key, the certificates are its chain. Without, they are all that the file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub key: Option<PrivateKeyDer<'static>>,
    pub certificates: Vec<CertificateDer<'static>>,
}

/// What a store is read for. Operators often keep both in one file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Identity,
    Trust,
}

pub(super) fn read(store: &Store, purpose: Purpose) -> Result<Contents, TlsError> {
    let parse = || match std::fs::read(&store.path)?.as_slice() {
        bytes @ [0xfe, 0xed, 0xfe, 0xed, ..] => read_jks(bytes, &store.password, purpose),
        bytes @ [0x30, 0x80..=0x84, ..] => read_pkcs12(bytes, &store.password, purpose),
        bytes => read_pem(bytes),
    };
    parse().map_err(|cause| TlsError::store(store, cause))
}

fn read_pem(bytes: &[u8]) -> Result<Contents, Failure> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err("its PEM key is encrypted; decrypt it with `openssl pkey`, or use a PKCS12 file".into());
    }
    // The parser's errors quote the file, which may be a key.
    let certificates = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>();
    let certificates = certificates.map_err(|_| "it is not well-formed PEM")?;
    Ok(Contents { key: PrivateKeyDer::from_pem_slice(text.as_bytes()).ok(), certificates })
}

fn read_pkcs12(bytes: &[u8], password: &str, purpose: Purpose) -> Result<Contents, Failure> {
    let policy =
        if purpose == Purpose::Identity { Pkcs12ImportPolicy::Strict } else { Pkcs12ImportPolicy::Raw };
    let store = p12_keystore::KeyStore::from_pkcs12(bytes, password, policy)
        .map_err(|cause| format!("it does not open as PKCS12 with this password ({cause})"))?;
    let mut contents = Contents::default();
    for (_, entry) in store.entries() {
        match (entry, purpose) {
            (KeyStoreEntry::PrivateKeyChain(chain), Purpose::Identity) => {
                return Ok(identity(chain.key().as_der(), chain.certs().iter().map(|cert| cert.as_der())));
            }
            (KeyStoreEntry::Certificate(cert), _) => {
                contents.certificates.push(cert.as_der().to_vec().into())
            }
            _ => {}
        }
    }
    Ok(contents)
}

fn read_jks(bytes: &[u8], password: &str, purpose: Purpose) -> Result<Contents, Failure> {
    let mut store = jks::KeyStore::new();
    store
        .load(bytes, password.as_bytes())
        .map_err(|cause| format!("it does not open as JKS with this password ({cause})"))?;
    let mut aliases = store.aliases();
    aliases.sort();
    let mut contents = Contents::default();
    for alias in aliases {
        if store.is_trusted_certificate_entry(&alias) {
            contents
                .certificates
                .push(store.get_trusted_certificate_entry(&alias)?.certificate.content.into());
        } else if purpose == Purpose::Identity {
            let entry = store.get_private_key_entry(&alias, password.as_bytes())?;
            return Ok(identity(
                &entry.private_key,
                entry.certificate_chain.iter().map(|cert| &cert.content[..]),
            ));
        }
    }
    Ok(contents)
}

fn identity<'a>(pkcs8: &[u8], chain: impl Iterator<Item = &'a [u8]>) -> Contents {
    Contents {
        key: Some(PrivatePkcs8KeyDer::from(pkcs8.to_vec()).into()),
        certificates: chain.map(|der| der.to_vec().into()).collect(),
    }
}

/// Java leaves the public point out of an elliptic-curve key, and ring needs it. This gives such a
/// key again, as SEC 1, with the certificate's point. ring then checks that the two belong together.
pub(super) fn with_public_point(key: &PrivateKeyDer<'_>, point: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let (_, pkcs8) = parse_der(key.secret_der()).ok()?;
    let (_, inner) = parse_der(pkcs8.as_sequence().ok()?.get(2)?.as_slice().ok()?).ok()?;
    let [_version, secret] = &inner.as_sequence().ok()?[..] else { return None };
    let secret = secret.as_slice().ok()?;
    // The curves that ring has are small enough for lengths of one byte.
    let short = |bytes: &[u8]| u8::try_from(bytes.len()).ok().filter(|length| *length < 125);
    let secret_length = short(secret)?;
    let point_length = short(point)?;
    let fields =
        [&[2, 1, 1, 4, secret_length], secret, &[0xa1, point_length + 3, 3, point_length + 1, 0], point];
    Some(PrivateKeyDer::Sec1(Sequence::new(fields.concat().into()).to_der_vec().ok()?.into()))
}
