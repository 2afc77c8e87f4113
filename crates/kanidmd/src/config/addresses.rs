//! Where a server listens. kanidmd reads these only once it has opened its database.

use std::net::SocketAddr;

use model::{Failure, Reason};
use serde::Deserialize;

use crate::host::Result;

#[derive(Debug)]
pub struct Addresses {
    pub(super) https: Vec<String>,
    pub(super) ldap: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    /// A variable's list is joined by commas, and replaces the file's.
    pub fn overridden(in_file: Option<Self>, variable: Option<String>) -> Vec<String> {
        match (variable, in_file) {
            (Some(list), _) => list.split(',').map(str::to_owned).collect(),
            (None, Some(Self::One(address))) => vec![address],
            (None, Some(Self::Many(addresses))) => addresses,
            (None, None) => Vec::new(),
        }
    }
}

impl Addresses {
    /// Nothing, if only its own pod can reach it, as is the default.
    pub fn https_port(&self) -> Option<u16> {
        let mut addresses = self.https.iter().filter_map(|text| text.parse::<SocketAddr>().ok());
        addresses.find(|address| !address.ip().is_loopback()).map(|address| address.port())
    }

    pub fn check(&self) -> Result<()> {
        let Some(wrong) = self.https.iter().chain(&self.ldap).find(|text| text.parse::<SocketAddr>().is_err()) else {
            return Ok(());
        };
        let message = format!(
            "The server is to listen on {wrong:?}, which is no IP address with a port, so it would not start again. Correct bindaddress or ldapbindaddress."
        );
        Err(Failure::new(Reason::InvalidConfiguration, message))
    }
}
