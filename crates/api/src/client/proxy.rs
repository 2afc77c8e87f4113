//! The proxy that kubectl would use. kube differs: it proxies loopback, takes `example.com` for that host alone,
//! needs a scheme, and lets `NO_PROXY` override a kubeconfig's `proxy-url`.

use std::env;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::{Config, config::Kubeconfig};

const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

pub fn as_kubectl(config: &Config, kubeconfig: Option<Kubeconfig>, context: Option<&str>) -> Option<Uri> {
    kubeconfig.and_then(|file| of_cluster(&file, context)).or_else(|| {
        let proxy = config.proxy_url.as_ref()?;
        let exempt = NO_PROXY.iter().find_map(|name| env::var(name).ok().filter(|list| !list.is_empty()));
        let exempt = format!("{LOOPBACK},{}", exempt.unwrap_or_default());
        Matcher::builder().https(proxy.to_string()).no(exempt).build().intercept(&config.cluster_url)?;
        if proxy.scheme().is_some() { Some(proxy.clone()) } else { format!("http://{proxy}").parse().ok() }
    })
}

fn of_cluster(file: &Kubeconfig, context: Option<&str>) -> Option<Uri> {
    let name = context.or(file.current_context.as_deref())?;
    let cluster = &file.contexts.iter().find(|it| it.name == name)?.context.as_ref()?.cluster;
    file.clusters.iter().find(|it| it.name == *cluster)?.cluster.as_ref()?.proxy_url.as_ref()?.parse().ok()
}

/// kube refuses a list with an empty entry, as is left by `NO_PROXY=$NO_PROXY,host`.
///
/// # Safety
///
/// No other thread may be running.
#[expect(unsafe_code, reason = "kube reads the variable itself")]
pub unsafe fn tidy_no_proxy() {
    for name in NO_PROXY {
        let Ok(list) = env::var(name) else { continue };
        let entries: Vec<_> = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
        // SAFETY: the caller's promise.
        unsafe { env::set_var(name, if entries.contains(&"*") { "*".to_owned() } else { entries.join(",") }) };
    }
}
