//! Which servers are believed, and how the client proves who it is.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::is_secure;
use crate::Machine;
use crate::machine::variable;
use crate::protocol::{HttpRequest, Refusal, Trust};
use crate::refusal::Context;

/// Where Debian, Red Hat, SUSE and Alpine keep their authorities.
const BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// The identifier of a subject's common name, in DER.
const COMMON_NAME: [u8; 5] = [6, 3, 0x55, 4, 3];
/// The tags of UTF8String and PrintableString.
const TEXT_TAGS: [u8; 2] = [0x0c, 0x13];

pub fn client_config(machine: &Machine, request: &HttpRequest) -> Result<ClientConfig, Refusal> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but keeps the agent small and quick to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        authorities: authorities(machine, request)?,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Refusal::other(error.to_string()))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((chain, key)) = &request.client_certificate else { return Ok(builder.with_no_client_auth()) };
    let (chain, key) = (certificates(&machine.locate(chain))?, machine.locate(key));
    let parsed = fs::read(&key).and_then(|pem| PrivateKeyDer::from_pem_slice(&pem).map_err(io::Error::other));
    builder
        .with_client_auth_cert(chain, parsed.at("read the key", &key)?)
        .map_err(io::Error::other)
        .at("use the key", &key)
}

/// `None` if anyone is believed.
fn authorities(machine: &Machine, request: &HttpRequest) -> Result<Option<Vec<CertificateDer<'static>>>, Refusal> {
    let bundle = match &request.trust {
        Trust::Anyone => return Ok(None),
        Trust::File(path) => Some(machine.locate(path)),
        Trust::System if is_secure(request) || request.follow_redirects => {
            let named = variable(&request.environment, "SSL_CERT_FILE").map(PathBuf::from);
            named.into_iter().chain(BUNDLES.iter().map(PathBuf::from)).find(|path| path.is_file())
        }
        Trust::System => None,
    };
    Ok(Some(bundle.map(|path| certificates(&path)).transpose()?.unwrap_or_default()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Refusal> {
    let parse = |pem: Vec<u8>| CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>().map_err(io::Error::other);
    fs::read(path).and_then(parse).at("read the certificates in", path)
}

#[derive(Debug)]
struct Verifier {
    /// `None` if anyone is believed.
    authorities: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    /// A server may show one of the authorities' own certificates, which is what `openssl req -x509` makes. That gives
    /// away nothing: whoever has its key could sign any other.
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut roots) = (ParsedCertificate::try_from(shown)?, RootCertStore::empty());
        roots.add_parsable_certificates(authorities.iter().map(|authority| authority.as_ref().into()));
        let is_listed = authorities.contains(shown);
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all) {
            // The dates have been checked by then.
            Err(error) if is_listed && is_about_being_an_authority(&error) => {}
            Err(error) if is_about_being_an_authority(&error) => return Err(CertificateError::UnknownIssuer.into()),
            verdict => verdict?,
        }
        match verify_server_name(&parsed, name) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
                if is_listed && presented.is_empty() && has_common_name(shown, name) => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_anyone_is_believed(|| verify_tls12_signature(message, shown, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_anyone_is_believed(|| verify_tls13_signature(message, shown, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let unchecked =
            [SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448, SignatureScheme::RSA_PKCS1_SHA1];
        let mut schemes = self.algorithms.supported_schemes();
        schemes.extend(unchecked.into_iter().filter(|_| self.authorities.is_none()));
        schemes
    }
}

impl Verifier {
    /// The certificate need not even be one that can be parsed then.
    fn unless_anyone_is_believed(
        &self,
        check: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.authorities.is_some() { check() } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

fn is_about_being_an_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// As with OpenSSL, a common name never stands for an address.
fn has_common_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    let (ServerName::DnsName(name), Ok(anchor)) = (name, webpki::anchor_from_trusted_cert(certificate)) else {
        return false;
    };
    let name = name.as_ref().as_bytes();
    anchor.subject.windows(COMMON_NAME.len() + 2 + name.len()).any(|attribute| {
        matches!(attribute.strip_prefix(&COMMON_NAME), Some([tag, length, text @ ..])
            if TEXT_TAGS.contains(tag) && usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name))
    })
}
