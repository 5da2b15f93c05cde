//! Two fields of an X.509 certificate that libpq uses and rustls does not offer.

use sha2::{Digest, Sha256, Sha384, Sha512};

const VERSION_TAG: u8 = 0xa0;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1];
const ECDSA: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3];

/// The tag and content of each DER value in `der`, up to the first that is malformed.
fn values(mut der: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let ([tag, length], rest) = der.split_first_chunk()?;
        let (length, rest) = match *length {
            short @ 0..=0x7f => (usize::from(short), rest),
            long @ 0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(long - 0x80))?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let content;
        (content, der) = rest.split_at_checked(length)?;
        Some((*tag, content))
    })
}

fn nth(der: &[u8], index: usize) -> Option<&[u8]> {
    values(der).nth(index).map(|(_, content)| content)
}

pub fn common_name(certificate: &[u8]) -> Option<&str> {
    let signed = nth(nth(certificate, 0)?, 0)?;
    // The serial number, the algorithm, the issuer and the validity come first.
    let (_, subject) = values(signed).filter(|(tag, _)| *tag != VERSION_TAG).nth(4)?;
    let mut attributes = values(subject).filter_map(|(_, set)| nth(set, 0));
    let name = attributes.find(|attribute| nth(attribute, 0) == Some(COMMON_NAME))?;
    str::from_utf8(nth(name, 1)?).ok()
}

/// The hash that binds a login to this certificate: `tls-server-end-point` of RFC 5929.
pub fn end_point(certificate: &[u8]) -> Vec<u8> {
    let algorithm = nth(certificate, 0).and_then(|outer| nth(nth(outer, 1)?, 0));
    match algorithm.and_then(<[u8]>::split_last) {
        Some((12, RSA) | (3, ECDSA)) => Sha384::digest(certificate).to_vec(),
        Some((13, RSA) | (4, ECDSA)) => Sha512::digest(certificate).to_vec(),
        _ => Sha256::digest(certificate).to_vec(),
    }
}
