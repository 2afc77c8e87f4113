//! What the free functions, and the generic methods, take and return.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kanidm_restore_operator::{
    agent, api, cli, client, drill, history, jobs, metrics, operator, plan, protocol, target,
};
use kube::core::{ApiResource, DynamicObject};
use rusqlite::Connection;

fn plain() {
    let _: fn(agent::Command) -> ExitCode = agent::main;
    let _: fn(&Path) -> Result<agent::backup::Inspection, api::Failure> = agent::backup::inspect;
    let _: fn(&Connection, &Connection) -> Result<agent::preview::Preview, api::Failure> = agent::preview::compare;
    let _: fn(&agent::source::Request) -> Result<agent::source::Fetched, agent::source::Error> = agent::source::fetch;
    let _: fn(&protocol::Origin, &agent::source::Places) -> Result<Vec<api::AvailableBackup>, api::Failure> =
        agent::source::list;
    let _: fn() -> Result<String, _> = api::crd_yaml;
    let _: fn(&str) -> String = api::label_value;
    let _: fn() -> ExitCode = cli::main;
    let _: fn(&str) -> String = client::name_stem;
    let _: fn(&str) -> Result<String, client::Error> = client::object_name;
    let _: fn(&api::KanidmRestore) -> Timestamp = history::created_at;
    let _: fn(&api::KanidmRestore) -> history::Mode = history::mode;
    let _: fn(&api::KanidmRestore) -> Timestamp = history::moved_at;
    let _: fn(&api::KanidmRestoreStatus, Timestamp) -> Option<SignedDuration> = history::outage;
    let _: fn(&api::KanidmRestore) -> api::Phase = history::phase;
    let _: fn(Timestamp, Timestamp) -> SignedDuration = history::since;
    let _: fn(&api::KanidmRestoreStatus, Timestamp) -> Vec<history::Span> = history::timeline;
    let _: fn(jobs::Scope, &jobs::AliasOrder) -> EndpointSlice = jobs::aliases;
    let _: fn(&api::Uid) -> String = jobs::aliases_name;
    let _: fn(&target::Target, &api::PodName, &protocol::Certificate) -> Secret = jobs::certificate_secret;
    let _: fn(&target::Target, &api::PodName) -> Option<PersistentVolumeClaim> = jobs::claim;
    let _: fn(jobs::Scope, &api::PodName, &protocol::SealedIdentity) -> Secret = jobs::identity_secret;
    let _: fn(&api::Uid, &api::PodName) -> String = jobs::identity_secret_name;
    let _: fn(jobs::Scope, &jobs::JobOrder) -> Result<Job, api::Failure> = jobs::job;
    let _: fn(jobs::Scope, &api::PodName) -> Pod = jobs::placeholder;
    let _: fn(jobs::Scope, [u8; 32]) -> Secret = jobs::sealing_key;
    let _: fn(&api::Uid) -> String = jobs::sealing_key_name;
    let _: fn(u32) -> Duration = plan::backoff;
    let _: fn(&api::KanidmRestore) -> bool = plan::is_running;
    let _: fn(&api::KanidmRestore) -> bool = plan::is_settled;
    let _: fn(&api::KanidmRestore, &plan::world::World, Timestamp) -> plan::Step = plan::plan;
    let _: for<'a> fn(&'a ObjectMeta, &str) -> Option<&'a str> = target::annotation;
    let _: for<'a> fn(&'a ObjectMeta, &str) -> Option<&'a str> = target::label;
    let _: fn(&ObjectMeta) -> api::Uid = target::uid_of;
    let _: fn(&target::Target) -> String = target::kaniop::admin_secret;
    let _: fn(&target::Group, &api::PodName) -> BTreeMap<String, String> = target::kaniop::certificate_labels;
    let _: fn(&api::PodName) -> String = target::kaniop::certificate_secret;
    let _: fn() -> ApiResource = target::kaniop::kanidm_resource;
    let _: fn(&target::Target, &api::ClaimName, &BTreeMap<String, String>) -> Option<api::PodName> =
        target::kaniop::member_of_claim;
    let _: fn() -> ApiResource = target::kaniop_backup::backup_resource;
    let _: fn(&DynamicObject) -> Result<String, api::Failure> = target::kaniop_backup::repository_name;
    let _: fn() -> ApiResource = target::kaniop_backup::repository_resource;
    let _: fn(&DynamicObject, &DynamicObject) -> Result<api::S3Source, api::Failure> = target::kaniop_backup::source;
}

fn asynchronous() {
    let _ = async |a: drill::Args| -> Result<(), drill::Error> { drill::run(a).await };
    let _ = async |a: operator::Args| -> Result<(), operator::Error> { operator::run(a).await };
}

fn generic(restores: &[api::KanidmRestore], now: Timestamp) {
    use agent::backup::{Glance, Hashed, Inspection, Problem, entry::Entry};
    use agent::source::s3::{Decrypted, Envelope};

    let _: fn(File) -> Glance = agent::backup::glance;
    let _: fn(&mut Hashed<File>, File) -> Result<Inspection, Problem> = agent::backup::normalise;
    let _: fn(File) -> Hashed<File> = Hashed::new;
    let _: fn(&mut Hashed<File>) -> std::io::Result<String> = Hashed::finish;
    let _ = |entry: &Entry| -> Vec<String> { entry.values("name") };
    let _: fn(&Envelope, &[u8], File, &str) -> Result<Decrypted<File>, api::Failure> = Envelope::open;
    let _: fn(Vec<u8>) -> String = api::digest;
    let _: fn(api::Reason, String) -> api::Failure = api::Failure::new;
    let _: Option<&api::KanidmRestore> = history::current(restores.iter());
    let _: String = metrics::render(restores.iter(), now);
    let _ = |kanidm: &DynamicObject, sets: &[StatefulSet], reference: &api::TargetRef| -> target::Target {
        target::Target::from_kanidm(kanidm, sets.iter(), reference)
    };
}
