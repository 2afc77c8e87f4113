//! `HTTPS_PROXY` and `NO_PROXY`, as kubectl reads them.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
};

use serde_json::json;

use crate::{Ran, plugin};

/// Whether the plugin asks the proxy for `host`. Each is this machine, and nothing listens on its port.
fn is_proxied(host: &str, variables: &[(&str, &str)], in_kubeconfig: bool) -> bool {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap().to_string();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let cluster = json!({
        "server": format!("https://{host}:{port}"), "insecure-skip-tls-verify": true,
        "proxy-url": in_kubeconfig.then(|| format!("http://{address}")),
    });
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
    });
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let mut command = plugin(&["status"]);
    command.env("KUBECONFIG", kubeconfig.path());
    command.envs(variables.iter().map(|(name, value)| (name, value.replace("PROXY", &address))));

    let (asked, question) = std::sync::mpsc::channel();
    std::thread::spawn(move || asked.send(BufReader::new(proxy.accept().unwrap().0).lines().next().unwrap().unwrap()));
    Ran::of(command).shows(1, &["cannot reach the cluster"]);
    // This frees a proxy that nobody has asked.
    let _ = std::net::TcpStream::connect(&address).map(|mut stream| std::io::Write::write_all(&mut stream, b"no\n"));
    question.recv().unwrap().starts_with(&format!("CONNECT {host}:{port} "))
}

#[test]
fn the_proxy_is_used_unless_the_cluster_is_exempt() {
    // To Linux, 0.0.0.0 is this machine. To a proxy's rules it is not loopback.
    let (host, proxy) = ("0.0.0.0", ("HTTPS_PROXY", "http://PROXY"));
    assert!(is_proxied(host, &[proxy], false));
    assert!(is_proxied(host, &[("https_proxy", "PROXY"), ("NO_PROXY", ",example.com,")], false));
    for exempt in ["0.0.0.0", "example.com, 0.0.0.0/8", ",*"] {
        assert!(!is_proxied(host, &[proxy, ("NO_PROXY", exempt)], false), "{exempt}");
    }
    assert!(!is_proxied("127.0.0.1", &[proxy], false));
    assert!(is_proxied("127.0.0.1", &[("NO_PROXY", "127.0.0.1")], true));
}
