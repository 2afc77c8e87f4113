//! A primary whose volume is a small tmpfs, nearly full.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use k8s_openapi::api::storage::v1::StorageClass;
use nix::{fcntl::posix_fallocate, sys::statvfs::statvfs};

use crate::harness::*;

const MIB: u64 = 1 << 20;

/// Unmounted when dropped.
struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Moves a stopped primary's files to a file system of their own.
    fn under(site: &Site) -> Self {
        let folder = site.volume(0);
        let paths = fs::read_dir(&folder).expect("the volume").map(|file| file.expect("a file").path());
        let files: Vec<_> = paths.map(|path| (fs::read(&path).expect("a file"), path)).collect();
        run("mount", &["-t", "tmpfs", "-o", "size=48m,mode=750", "none", &folder.to_string_lossy()]);
        files.iter().for_each(|(content, path)| fs::write(path, content).expect("the file is copied"));
        Self(folder)
    }

    fn free(&self) -> u64 {
        let stats = statvfs(&self.0).expect("its figures");
        stats.blocks_available() * stats.fragment_size()
    }

    fn fill_until(&self, free: u64) {
        let ballast = File::create(self.0.join("ballast")).expect("a file");
        posix_fallocate(&ballast, 0, (self.free() - free).cast_signed()).expect("the disk is filled");
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let unmounted = Command::new("umount").arg("--lazy").arg(&self.0).status();
        assert!(unmounted.is_ok_and(|status| status.success()) || std::thread::panicking());
    }
}

fn requested(site: &Site, ordinal: usize) -> String {
    let requests = site.claim(&claim_of(ordinal)).spec.and_then(|spec| spec.resources?.requests);
    requests.expect("requests")["storage"].0.clone()
}

#[test]
fn a_nearly_full_volume_is_refused_while_the_server_serves_and_grown_only_when_asked() {
    let site = Setup::members(1).static_volumes(0).volume_rights().start();
    site.scale(0);
    let disk = SmallDisk::under(&site);
    site.scale(1);
    site.make_mistake();
    disk.fill_until(20 * MIB);
    let (pods, logins) = (site.incarnations(), site.keep_logging_in());
    let refused = |name: &str, patch, way_out: &str| {
        let status = site.restore(name, patch).failed(Reason::InsufficientSpace);
        assert_mentions(&status.message, &[&claim_of(0), way_out]);
        assert_eq!(status.message.matches(" MiB").count(), 2, "not both figures: {}", status.message);
        assert_eq!((status.data, requested(&site, 0).as_str()), (Data::Untouched, "1Gi"));
        assert!(!site.volume(0).join(".kanidm-restore").exists());
    };
    refused("fixed", json!({"growVolume": true}), "does not allow expansion");
    cluster_wide::<StorageClass>().patch(&site.namespace, json!({"allowVolumeExpansion": true}));
    refused("unasked", json!({}), "growVolume");
    refused("dry", json!({"growVolume": true, "dryRun": true}), "dry run");

    let restore = site.restore("grow", json!({"growVolume": true}));
    restore.reports(Reason::GrowingVolume);
    site.await_event("ExpandedClaim", &claim_of(0));
    assert_ne!(requested(&site, 0), "1Gi");
    logins.assert_outages(0);
    assert_eq!(site.incarnations(), pods);

    // What a storage driver would do.
    run("mount", &["-o", "remount,size=256m", &disk.0.to_string_lossy()]);
    let grown = json!({"status": {"capacity": {"storage": requested(&site, 0)}}}).to_string();
    site.kubectl(&["patch", "pvc", &claim_of(0), "--subresource=status", "--type=merge", "-p", &grown]);
    restore.completed();
    site.assert_restored();
}
