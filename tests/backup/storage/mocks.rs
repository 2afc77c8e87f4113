//! Small servers on this machine: a proxy that misbehaves, and a token service.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub enum Fault {
    None,
    Answer(u16, &'static str),
    CutAfter(u64),
    /// Keeps the connection open, and sends no more.
    StallAfter(u64),
    /// Takes this long to pass the request on.
    Delay(Duration),
}

/// Passes requests on to `server`, with the fault that `choose` picks from each one's head. Returns its URL.
pub fn proxy(server: SocketAddr, mut choose: impl FnMut(&str) -> Fault + Send + 'static) -> String {
    let mut stalled = Vec::new();
    let address = serve(server.ip(), move |mut client| {
        let (head, mut body) = (read_head(&mut client)?, Vec::new());
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        (&mut client).take(length.unwrap_or(0)).read_to_end(&mut body)?;
        let limit = match choose(&head) {
            Fault::Answer(status, body) => return answer(client, status, body),
            Fault::CutAfter(bytes) => bytes,
            Fault::StallAfter(bytes) => {
                stalled.push(client.try_clone()?);
                bytes
            }
            Fault::Delay(time) => {
                thread::sleep(time);
                u64::MAX
            }
            Fault::None => u64::MAX,
        };
        let mut upstream = TcpStream::connect(server)?;
        write!(upstream, "{head}connection: close\r\n\r\n")?;
        upstream.write_all(&body)?;
        io::copy(&mut upstream.take(limit), &mut client).map(drop)
    });
    format!("http://{address}")
}

/// Answers every request over TLS, with the certificate in `folder`. Returns its URL, and the requests' heads.
pub fn token_service(folder: &Path, status: u16, body: String) -> (String, mpsc::Receiver<String>) {
    let certificate = CertificateDer::from_pem_file(folder.join("public.crt")).expect("a certificate");
    let key = PrivateKeyDer::from_pem_file(folder.join("private.key")).expect("a key");
    let provider = CryptoProvider::get_default().expect("starting MinIO installs one").clone();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().expect("TLS");
    let config = config.with_no_client_auth().with_single_cert(vec![certificate], key);
    let config = Arc::new(config.expect("a TLS configuration"));
    let (heads, received) = mpsc::channel();
    let address = serve(Ipv4Addr::LOCALHOST.into(), move |client| {
        let mut client = StreamOwned::new(ServerConnection::new(config.clone()).map_err(io::Error::other)?, client);
        heads.send(read_head(&mut client)?).map_err(io::Error::other)?;
        answer(client, status, &body)
    });
    (format!("https://{address}"), received)
}

fn serve(host: IpAddr, mut handle: impl FnMut(TcpStream) -> io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind((host, 0)).expect("a port");
    let address = listener.local_addr().expect("its address");
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(handle(client))));
    address
}

/// Without the empty line that ends it.
fn read_head(client: impl Read) -> io::Result<String> {
    let lines =
        BufReader::with_capacity(1, client).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    lines.map(|line| Ok(line? + "\r\n")).collect()
}

fn answer(mut client: impl Write, status: u16, body: &str) -> io::Result<()> {
    write!(client, "HTTP/1.1 {status} Mock\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    client.flush()
}
