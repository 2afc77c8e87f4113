//! A kanidmd that runs out of memory.

use crate::{job::*, seed::stale_pair, servers::backed_up};

/// Killed itself, killed under a shell, and refused an allocation.
const ENDS: [&str; 3] = ["kill -KILL $$", "exit 137", "echo 'memory allocation of 64 bytes failed' >&2; exit 134"];

#[track_caller]
fn assert_blames_memory_alone(mut job: Job) {
    let Report::Failed(failure) = job.finish() else { panic!("it did not fail") };
    assert!(failure.message.contains("memory limit"), "{failure}");
    for wrong in ["another backup", "certificate", "TLS", "reachable", "targetRef", "allow"] {
        assert!(!failure.message.contains(wrong), "{failure}");
    }
}

#[test]
fn a_stage_blames_memory_alone_at_every_step() {
    let server = backed_up();
    assert_blames_memory_alone(Job::on(&server, "r", stage(|_| {})).meddle("version", ENDS[0]));
    for step in ["database restore", "database verify", "server"] {
        for end in ENDS {
            let allowing = stage(|stage| stage.allow_failed_verify = true);
            assert_blames_memory_alone(Job::on(&server, "r", allowing).meddle(step, end));
        }
    }
}

#[test]
fn a_seed_blames_memory_alone_at_its_start_and_while_it_pulls() {
    let (pair, seed) = stale_pair();
    // The primary is down, so the pull has logged errors by the time that it is killed.
    let while_pulling = r#"(until [ -S "$TMPDIR/admin.sock" ]; do sleep 0.1; done; sleep 2; kill -KILL $$) &
        true"#;
    for end in [ENDS[0], while_pulling] {
        assert_blames_memory_alone(seed(&pair.secondary).meddle("server", end));
    }
}
