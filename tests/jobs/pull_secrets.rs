//! A Job can pull Kanidm's image wherever its member can.

use api::protocol::{Origin, Work};
use kanidm_restore_operator::jobs::{self, Sizing};
use serde_json::{Value, json};

use crate::case::Case;

/// The Job's pull Secrets, where the API server gives each pod one that is named for its service account.
fn pull_secrets(case: &Case) -> Value {
    case.with_scope(|scope| {
        let mut job = jobs::job(scope, &case.order, Sizing::Least(&[])).unwrap();
        let mut pods = vec![jobs::pod_of(&job)];
        pods.extend(jobs::pod_under_members_account(&job, scope.target, &case.order));
        for spec in pods.iter_mut().filter_map(|pod| pod.spec.as_mut()) {
            let name = spec.service_account_name.as_deref().unwrap_or("default");
            spec.image_pull_secrets = serde_json::from_value(json!([{"name": name}])).unwrap();
        }
        jobs::add_pull_secrets(&mut job, pods, scope.image);
        json!(job)["spec"]["template"]["spec"]["imagePullSecrets"].take()
    })
}

#[test]
fn the_charts_do_not_displace_the_service_accounts() {
    let mut case = Case::new();
    assert_eq!(pull_secrets(&case), Value::Null);
    case.image.pull_secrets = vec!["charts".to_owned(), "default".to_owned()];
    assert_eq!(pull_secrets(&case), json!([{"name": "default"}, {"name": "charts"}]));
}

#[test]
fn the_account_of_an_s3_source_does_not_displace_the_members() {
    let mut case = Case::new();
    let s3 = serde_json::from_value(json!({"bucket": "b", "serviceAccountName": "reader"})).unwrap();
    case.order.work = Work::List(Box::new(Origin::S3(s3)));
    assert_eq!(pull_secrets(&case), json!([{"name": "reader"}, {"name": "default"}]));
}
