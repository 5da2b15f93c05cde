//! TLS, with the checks that each `sslmode` asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error};
use rustls::{RootCertStore, SignatureScheme};

use super::certificate::common_name;
use super::settings::{Settings, SslMode};

const SYSTEM_ROOTS: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub fn client(settings: &Settings, host: &str) -> Result<ClientConnection> {
    #[allow(deprecated, reason = "aws-lc, the other provider, is far larger and slows each start")]
    let provider = crypto::ring::default_provider();
    let roots = root_file(settings)?.map(|path| certificates(&path)).transpose()?;
    let verifier = Verifier {
        checks_key: roots.is_some() || settings.get("channel_binding") == Some("require"),
        checks_name: settings.ssl_mode == SslMode::VerifyFull,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match settings.file("sslcert", ".postgresql/postgresql.crt") {
        Some(certificate) => {
            let path = (settings.file("sslkey", ".postgresql/postgresql.key"))
                .context("the client certificate has no key; set sslkey")?;
            let key = PrivateKeyDer::from_pem_file(&path).with_context(|| {
                format!("cannot read an unencrypted key from {}", path.display())
            })?;
            builder.with_client_auth_cert(certificates(&certificate)?, key)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(ClientConnection::new(config.into(), ServerName::try_from(host.to_owned())?)?)
}

/// As in libpq, a file of roots is used whenever there is one, whatever the mode.
fn root_file(settings: &Settings) -> Result<Option<PathBuf>> {
    if settings.get("sslrootcert") == Some("system") {
        let usual = || SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists());
        let file = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).or_else(usual);
        return file.map(Some).context("the system's roots were not found; set SSL_CERT_FILE");
    }
    let file = settings.file("sslrootcert", ".postgresql/root.crt");
    ensure!(
        file.is_some() || settings.ssl_mode < SslMode::VerifyCa,
        "there is no root certificate to check against; set sslrootcert to a file, or to `system`"
    );
    Ok(file)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let failed = || format!("cannot read certificates from {}", path.display());
    let text = crate::host::read_text(path, 8 << 20)?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    Some(found.with_context(failed)?).filter(|found| !found.is_empty()).with_context(failed)
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    /// Where any certificate will do, holding its key proves nothing, and rustls cannot take the
    /// key from the version 1 certificates that many servers have.
    checks_key: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut store) =
            (ParsedCertificate::try_from(certificate)?, RootCertStore::empty());
        store.add_parsable_certificates(roots.iter().cloned());
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all) {
            // A self-signed certificate is marked as an authority, which rustls objects to after
            // it has checked the dates. It will do if the user trusts that very certificate.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.contains(certificate) => {}
            result => result?,
        }
        match verify_server_name(&parsed, name) {
            _ if !self.checks_name => {}
            // Like libpq, go by the common name if the certificate has no other.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty()
                && common_name(certificate)
                    .is_some_and(|n| n.eq_ignore_ascii_case(&name.to_str())) => {}
            result => result?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_key {
            true => {
                crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
            }
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_key {
            true => {
                crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
            }
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
