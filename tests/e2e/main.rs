//! The product as users run it: the chart and the image, on a real cluster.
//! `scripts/test e2e [FILTER]` prepares the cluster and runs these inside it.

mod harness;
#[path = "../backup/storage/mod.rs"]
mod storage;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod admission;
mod advice;
mod approval;
mod backups;
mod bad_input;
mod cancel;
mod certificates;
mod chart;
mod choosing;
mod crashes;
mod disasters;
mod dry_run;
mod examples;
mod executor;
mod init_containers;
mod journal;
mod kaniop;
mod lines;
mod lost_cluster;
mod lost_namespace;
mod monitoring;
mod partial;
mod plugin;
mod preflight;
mod quota;
mod replication;
mod restore;
mod reverting;
mod schedules;
mod second_thoughts;
mod secondary_backups;
mod serving_alone;
mod shapes;
mod stuck_claims;
mod two_nodes;
mod upgrade;
mod volumes;
