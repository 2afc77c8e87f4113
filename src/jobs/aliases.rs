//! The EndpointSlice that release 0.1.0 made for stopped members' names. It remains for the library's users alone.

use std::net::IpAddr;

use k8s_openapi::{
    api::discovery::v1::{Endpoint, EndpointConditions, EndpointSlice},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};

use super::{Scope, scope::name_under};
use crate::api::{PodName, ServiceName, Uid, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct AliasOrder {
    /// The headless Service under which the members have their names.
    pub service: ServiceName,
    pub names: Vec<PodName>,
    pub primary: PodName,
    pub primary_uid: Uid,
    pub address: IpAddr,
}

pub fn aliases_name(target: &Uid) -> String {
    name_under(target, "aliases")
}

/// It has no ports, so only DNS uses it. The primary's pod owns it, so it never outlives the address that it gives.
pub fn aliases(scope: Scope, order: &AliasOrder) -> EndpointSlice {
    let mut labels = scope.labels();
    labels.extend([
        ("kubernetes.io/service-name".to_owned(), order.service.to_string()),
        ("endpointslice.kubernetes.io/managed-by".to_owned(), keys::MANAGER.to_owned()),
        ("service.kubernetes.io/headless".to_owned(), String::new()),
    ]);
    let owner = OwnerReference {
        api_version: "v1".to_owned(),
        kind: "Pod".to_owned(),
        name: order.primary.to_string(),
        uid: order.primary_uid.to_string(),
        ..OwnerReference::default()
    };
    let alias = |name: &PodName| Endpoint {
        hostname: Some(name.to_string()),
        addresses: vec![order.address.to_string()],
        conditions: Some(EndpointConditions { ready: Some(true), ..EndpointConditions::default() }),
        ..Endpoint::default()
    };
    EndpointSlice {
        metadata: ObjectMeta {
            name: Some(aliases_name(&scope.target.uid)),
            labels: Some(labels),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        },
        address_type: if order.address.is_ipv4() { "IPv4" } else { "IPv6" }.to_owned(),
        endpoints: order.names.iter().map(alias).collect(),
        ports: None,
    }
}
