//! Refusals that `--allow` can pass.

use kanidm_restore_operator::api::Allowance;
use serde_json::json;
use strum::VariantNames;

use crate::{
    Ran,
    api_server::{ApiServer, through},
};

#[test]
fn a_refusal_that_can_be_passed_names_its_flag_wherever_it_is_shown() {
    for reason in Allowance::VARIANTS {
        let failed = move || through(&["Failed"], json!({"reason": reason, "message": "No."}));
        let flag = format!("--allow {reason}");
        for args in [&["run", "idm"][..], &["run", "idm", "--yes", "--no-preview"], &["undo", "idm"]] {
            let server = || ApiServer::start(move |_| vec![failed()]);
            let (first, second) = (server(), server());
            Ran::of(first.plugin(args)).shows(1, &[&flag]);
            let allowed = Ran::of(second.plugin(&[args, &["--allow", reason]].concat()));
            assert!(!format!("{}{}", allowed.shows(1, &[reason]).out, allowed.err).contains(&flag));
        }
        let server = ApiServer::start(|_| Vec::new()).holding("r", false, failed());
        assert!(Ran::of(server.plugin(&["status", "r"])).out.contains(&flag));
    }
}

#[test]
fn a_timeout_that_an_allowance_would_avoid_names_its_flag() {
    let message = "If that member's volume is lost, restore with spec.allow: [LostIdentity].";
    let server =
        ApiServer::start(move |_| vec![through(&["Failed"], json!({"reason": "StagingTimedOut", "message": message}))]);
    Ran::of(server.plugin(&["run", "idm"])).shows(1, &["--allow LostIdentity"]);
}

#[test]
fn any_other_refusal_names_no_flag() {
    let server = ApiServer::start(|_| vec![through(&["Failed"], json!({"reason": "WrongDomain"}))]);
    assert!(!Ran::of(server.plugin(&["run", "idm"])).shows(1, &["WrongDomain"]).err.contains("--allow"));
}
