//! Lists of trusted authorities, in the forms that clients read. Pure.

use base64::Engine;
use rustls::pki_types::CertificateDer;
use sha1::{Digest, Sha1};

pub fn pem(certificates: &[CertificateDer]) -> Vec<u8> {
    let mut text = Vec::new();
    for certificate in certificates {
        text.extend(b"-----BEGIN CERTIFICATE-----\n");
        for line in certificate.chunks(48) {
            text.extend(base64::engine::general_purpose::STANDARD.encode(line).bytes());
            text.push(b'\n');
        }
        text.extend(b"-----END CERTIFICATE-----\n");
    }
    text
}

/// In the JKS format, which every JVM reads without being told a password.
pub fn java_trust_store(certificates: &[CertificateDer]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u32; 2] = [0xfeed_feed, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store: Vec<u8> = MAGIC_AND_VERSION.into_iter().flat_map(u32::to_be_bytes).collect();
    store.extend((certificates.len() as u32).to_be_bytes());
    for (alias, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        store.extend(0u64.to_be_bytes()); // when it was added
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate.iter());
    }
    // The format ends in a checksum, made with the password that Java's own store has.
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(Sha1::digest([&password, &b"Mighty Aphrodite"[..], &store].concat()));
    store
}
