//! Staging on a small file system: a tmpfs in a mount namespace of the agent's own.

use std::fs;

use crate::{job::*, servers::backed_up, support::server::Server};

const MIB: u64 = 1 << 20;

/// Stages with the database's folder on `size` bytes, and returns the report and what is left there.
fn stage_on(server: &Server, size: u64, job: Job) -> (Report, String) {
    let small = server.folder().join("small");
    fs::create_dir_all(&small).unwrap();
    let job = job.variable("KANIDM_DB_PATH", small.join("kanidm.db").display());
    let script = format!(r#"mount -t tmpfs -o size={size} none "$0" && "$@" >&2 && ls -A "$0""#);
    let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, small.to_str().unwrap()];
    let output = job.command(&wrapper).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (job.report().unwrap(), String::from_utf8(output.stdout).unwrap())
}

fn job(server: &Server) -> Job {
    let path = server.folder().join(BACKUP).display().to_string();
    Job::on(
        server,
        "r",
        stage(|stage| stage.origin = Origin::Local(LocalSource { file_name: Some(path), before: None })),
    )
}

#[test]
fn too_little_space_is_refused_with_a_figure_that_is_then_enough() {
    let server = backed_up();
    for size in [4096, MIB, 20 * MIB] {
        let (report, left) = stage_on(&server, size, job(&server).meddle("database", "exit 1"));
        let Report::OutOfSpace { needed, available } = report else { panic!("{report:?}") };
        assert!(available <= size && size < needed, "{report:?}");
        assert_eq!(left, "");
        let (report, _) = stage_on(&server, needed + MIB, job(&server));
        assert!(matches!(report, Report::Staged(_)), "{needed} was not enough: {report:?}");
    }
}

#[test]
fn a_restore_that_outgrows_its_estimate_is_stopped_before_the_disk_is_full() {
    let server = backed_up();
    let full = server.folder().join("it-was-full");
    let grow = format!(
        r#"cd '{}'/.kanidm-restore/staging/* || exit; while head -c 262144 /dev/zero >>more; do sleep 0.02; done; touch '{}'"#,
        server.folder().join("small").display(),
        full.display()
    );
    let (report, left) = stage_on(&server, 40 * MIB, job(&server).meddle("database restore", &grow));
    assert!(matches!(report, Report::OutOfSpace { needed, available } if needed > available), "{report:?}");
    assert_eq!(left, "");
    assert!(!full.exists());
}
