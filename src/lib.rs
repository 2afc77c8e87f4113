//! Backs up and restores Kanidm on Kubernetes.

pub mod agent;
pub mod api;
pub mod cli;
pub mod client;
pub mod jobs;
pub mod kanidm;
mod model;
pub mod operator;
pub mod plan;
pub mod protocol;
pub mod storage;
pub mod target;
