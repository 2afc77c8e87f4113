//! Asks a server whether it answers.

use std::{net::SocketAddr, time::Duration};

const TIMEOUT: Duration = Duration::from_secs(2);

/// The error says what stood in the way.
pub fn ask(server: SocketAddr) -> Result<(), String> {
    // It fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring is the provider that the product is built with")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let request = async {
        // The certificate names the domain, not the pod. Nothing secret is sent.
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).timeout(TIMEOUT);
        client.build()?.get(format!("https://{server}/status")).send().await?.error_for_status()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let answer = runtime.map_err(|error| error.to_string())?.block_on(request);
    answer.map(drop).map_err(|error| model::text::root_cause(&error))
}
