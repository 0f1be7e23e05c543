//! The `x509` identity of a certificate.

use x509_parser::der_parser::asn1_rs::ToDer;
use x509_parser::prelude::{AttributeTypeAndValue, FromDer, X509Certificate};

/// The subject as RFC 2253 and Java write it, so that ZooKeeper's `x509:` ACLs keep their meaning.
pub(crate) fn subject(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let names = certificate
        .subject()
        .iter_rdn()
        .map(|name| Some(name.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+")));
    let mut names = names.collect::<Option<Vec<_>>>()?;
    names.reverse();
    (!names.is_empty()).then(|| names.join(","))
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let oid = attribute.attr_type().to_id_string();
    let keyword = match oid.as_str() {
        "2.5.4.3" => "CN",
        "2.5.4.6" => "C",
        "2.5.4.7" => "L",
        "2.5.4.8" => "ST",
        "2.5.4.9" => "STREET",
        "2.5.4.10" => "O",
        "2.5.4.11" => "OU",
        "0.9.2342.19200300.100.1.1" => "UID",
        "0.9.2342.19200300.100.1.25" => "DC",
        other => other,
    };
    Some(match attribute.as_str() {
        Ok(text) if keyword != oid => format!("{keyword}={}", escape(text)),
        _ => format!("{keyword}=#{}", hex::encode(attribute.attr_value().to_der_vec().ok()?)),
    })
}

fn escape(text: &str) -> String {
    let inner = text.len() - text.trim_start_matches(' ').len()..text.trim_end_matches(' ').len();
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        if ",=+<>#;\"\\".contains(character) || !inner.contains(&at) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
