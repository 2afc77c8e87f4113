//! Connects to a replication port as a member would, to see whether it could pull.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use directory::{Certificate, Fingerprint, KeyHandle};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme, StreamOwned,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime},
};
use serde::{Deserialize, Serialize};
use url::Url;

/// What Kanidm allows a peer.
const PATIENCE: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 443;
const REFRESH_REQUEST: &[u8] = br#""Refresh""#;
/// A Job's kanidmd may have little of the processor.
const REFRESH_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedDial {
    pub pin: Fingerprint,
    pub url: Url,
    pub error: DialError,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DialError {
    Unreachable(String),
    /// One side would not accept the other's certificate.
    Refused(String),
}

/// Makes a TLS handshake with the peer, and asks for nothing.
pub fn dial(url: &Url, pinned: &Certificate, identity: &KeyHandle) -> Result<(), DialError> {
    let handshake = || {
        let mut stream = connect(&url.socket_addrs(|| Some(DEFAULT_PORT))?, pinned, identity)?;
        stream.conn.complete_io(&mut stream.sock)?;
        // In TLS 1.3 a server's verdict on the client comes after the handshake. One that accepts just hangs up.
        stream.conn.send_close_notify();
        stream.flush().ok();
        stream.read(&mut [0]).err().filter(is_tls).map_or(Ok(()), Err)
    };
    handshake().map_err(|error| match is_tls(&error) {
        true => DialError::Refused(error.to_string()),
        false => DialError::Unreachable(error.to_string()),
    })
}

/// Asks a server that trusts its own identity for a refresh, and throws that away. Returns its size.
pub fn drain_refresh(address: SocketAddr, identity: &KeyHandle) -> io::Result<u64> {
    let mut stream = connect(&[address], identity.certificate(), identity)?;
    stream.sock.set_read_timeout(Some(REFRESH_PATIENCE))?;
    // Each message is JSON, after its length.
    stream.write_all(&[&(REFRESH_REQUEST.len() as u64).to_be_bytes(), REFRESH_REQUEST].concat())?;
    let mut length = [0; size_of::<u64>()];
    stream.read_exact(&mut length)?;
    io::copy(&mut stream.take(u64::from_be_bytes(length)), &mut io::sink())
}

fn is_tls(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>())
}

fn connect(
    addresses: &[SocketAddr],
    pinned: &Certificate,
    identity: &KeyHandle,
) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    let socket = addresses.iter().fold(none, |last, to| last.or_else(|_| TcpStream::connect_timeout(to, PATIENCE)))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    #[expect(deprecated, reason = "ring is the provider that the product is built with")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Pinned { der: pinned.der(), algorithms: provider.signature_verification_algorithms };
    let key = PrivateKeyDer::try_from(identity.private_der()).map_err(io::Error::other)?;
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().and_then(|it| {
        let trusting = it.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        trusting.with_client_auth_cert(vec![identity.certificate().der().into()], key)
    });
    let name = ServerName::from(socket.peer_addr()?.ip());
    let connection = config.and_then(|config| ClientConnection::new(config.into(), name)).map_err(io::Error::other)?;
    Ok(StreamOwned::new(connection, socket))
}

/// Accepts one certificate, byte for byte. [`super::Flaw`] judges its dates and its name.
#[derive(Debug)]
struct Pinned {
    der: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        (**shown == self.der).then(ServerCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, shown, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, shown, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
