//! ssh's binary format (RFC 4251), and the check of a host's signature. Pure.

use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};

/// The kinds of host key whose signatures can be checked.
pub const HOST_KEY_KINDS: [&str; 4] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ssh-rsa"];

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn number(&mut self) -> Option<u32> {
        self.0.split_off(..4)?.try_into().ok().map(u32::from_be_bytes)
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }

    /// Without its leading zeros.
    fn integer(&mut self) -> Option<&'a [u8]> {
        let bytes = self.string()?;
        Some(&bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..])
    }

    pub fn end(&self) -> Option<()> {
        self.0.is_empty().then_some(())
    }
}

pub fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// `Some` if `key` made `signature` over `message`.
pub fn verify(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let (mut key, mut signature) = (Reader(key), Reader(signature));
    let (kind, algorithm, signature) = (key.string()?, signature.string()?, signature.string()?);
    let ecdsa = |mut key: Reader, curve, width: usize| {
        let (_curve_name, point, mut parts) = (key.string()?, key.string()?, Reader(signature));
        let mut fixed = Vec::new();
        for part in [parts.integer()?, parts.integer()?] {
            fixed.resize(fixed.len() + width.checked_sub(part.len())?, 0);
            fixed.extend(part);
        }
        UnparsedPublicKey::new(curve, point).verify(message, &fixed).ok()
    };
    let rsa = |mut key: Reader, hash| {
        let (e, n) = (key.integer()?, key.integer()?);
        RsaPublicKeyComponents { n, e }.verify(hash, message, signature).ok()
    };
    match (kind, algorithm) {
        (b"ssh-rsa", b"rsa-sha2-256") => rsa(key, &signature::RSA_PKCS1_2048_8192_SHA256),
        (b"ssh-rsa", b"rsa-sha2-512") => rsa(key, &signature::RSA_PKCS1_2048_8192_SHA512),
        _ if kind != algorithm => None,
        (b"ssh-ed25519", _) => UnparsedPublicKey::new(&signature::ED25519, key.string()?)
            .verify(message, signature)
            .ok(),
        (b"ecdsa-sha2-nistp256", _) => ecdsa(key, &signature::ECDSA_P256_SHA256_FIXED, 32),
        (b"ecdsa-sha2-nistp384", _) => ecdsa(key, &signature::ECDSA_P384_SHA384_FIXED, 48),
        _ => None,
    }
}
