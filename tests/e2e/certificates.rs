//! Replication certificates that are pinned, and would still be refused.

use crate::harness::*;

#[test]
fn peers_that_are_dialled_by_another_name_than_their_certificates_are_refused_before_anything_stops() {
    let misdial = |spec: &mut serde_json::Value| {
        let script = &mut spec["template"]["spec"]["initContainers"][0]["command"][2];
        *script = script.as_str().expect("a script").replace("$peer.idm:", "$peer.idm.other:").into();
    };
    let site = Setup::members(2).edit(misdial).start();
    site.back_up(BACKUP);
    let before = (site.incarnations(), site.claim_uids());

    for (name, spec) in [("preview", json!({"dryRun": true})), ("rebuild", json!({"source": {"primary": {}}}))] {
        let status = site.restore(name, spec).failed(Reason::InvalidConfiguration);
        let causes = ["idm-1 dials idm-0 as idm-0.idm.other", "names idm-0.idm.", "idm-0 dials idm-1"];
        assert_mentions(&status.message, &causes);
        assert_mentions(&status.message, &["Dial each peer", "renew-replication-certificate"]);
    }
    assert_eq!((site.incarnations(), site.claim_uids()), before);
    site.assert_tidy();
}
