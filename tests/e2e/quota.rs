//! A quota that Staging fits, and the later phases might not.

use k8s_openapi::api::core::v1::ResourceQuota;

use crate::harness::*;

fn set_hard(site: &Site, pods: usize) {
    let (quotas, pods) = (site.all::<ResourceQuota>(), pods.to_string());
    quotas.patch("few", json!({"spec": {"hard": {"pods": pods}}}));
    wait_until("the quota to count", || json!(quotas.get("few").status)["hard"]["pods"] == pods);
}

#[test]
fn a_pod_quota_is_refused_with_the_number_that_is_enough() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let before = site.incarnations();
    site.all::<ResourceQuota>().create(json!({"metadata": {"name": "few"}, "spec": {"hard": {"pods": "0"}}}));
    // The operator's pod is in this namespace too.
    set_hard(&site, 4);

    let status = site.restore("preview", json!({"dryRun": true})).failed(Reason::InsufficientQuota);
    assert_mentions(&status.message, &["ResourceQuota few allows 4 pods", "needs 5"]);
    assert_eq!(site.incarnations(), before);

    set_hard(&site, 5);
    site.restore("undo", json!({})).completed();
    site.assert_restored();
}
