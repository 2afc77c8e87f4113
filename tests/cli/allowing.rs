//! Refusals that `--allow` can pass.

use api::Allowance;
use serde_json::json;
use strum::VariantNames;

use crate::{
    Ran,
    api_server::{ApiServer, through},
};

#[test]
fn a_refusal_that_can_be_passed_names_its_flag_wherever_it_is_shown() {
    for reason in Allowance::VARIANTS {
        let message = format!("No. Restore with spec.allow: [{reason}].");
        let failed = through(&["Failed"], json!({"reason": reason, "message": message}));
        let flag = format!("Restore with --allow {reason}.");
        for args in [&["run", "idm"][..], &["run", "idm", "--yes", "--no-preview"], &["undo", "idm"]] {
            let failed = failed.clone();
            Ran::of(ApiServer::start(move |_| vec![failed.clone()]).plugin(args)).shows(1, &[&flag]);
        }
        let server = ApiServer::start(|_| Vec::new()).holding("r", false, failed);
        assert!(Ran::of(server.plugin(&["status", "r"])).out.contains(&flag));
    }
}

#[test]
fn any_other_refusal_names_no_flag() {
    let server = ApiServer::start(|_| vec![through(&["Failed"], json!({"reason": "WrongDomain"}))]);
    assert!(!Ran::of(server.plugin(&["run", "idm"])).shows(1, &["WrongDomain"]).err.contains("--allow"));
}
