//! Reading a member's configuration and database.

use std::thread;

use api::protocol::{BackupsOnVolume, Identity, Report, Survey, Surveyed};
use directory::{KeyHandle, Snapshot, Tables, consistency, watermark};
use jiff::Timestamp;
use kanidmd::{DbFile, FailedDial, Link, Live, Peer, PeerConfig, Result, Role, consumer};
use model::LocalSource;
use storage::{Identities, Origin, OwnLine, Source};

use super::supply;
use crate::agent::{Member, Subfolder, last_writes};

const NAMED_BACKUPS: usize = 5;

pub fn run(member: &Member, survey: &Survey) -> Result<Report> {
    if survey.check_config {
        member.kanidmd()?.check_config()?;
    }
    let replaced = DbFile::in_folder(&member.volume.own(Subfolder::Previous));
    let (file, read_at) = (if survey.of_replaced { &replaced } else { &member.volume.live }, Timestamp::now());
    let live = Live::read(file, &member.scratch)?;
    let mut surveyed = describe(member, &live);
    if let Some((ref database, domain)) = live.intact {
        let unreadable = |error| file.failure("read the changes in", error);
        if survey.report_watermark {
            surveyed.watermark = Some(watermark::read(database, domain, read_at).map_err(unreadable)?);
            surveyed.data_bytes = Some(database.data_bytes().map_err(unreadable)?);
        }
        if let Some(primary) = &survey.compare_with {
            surveyed.compared_at = Some(read_at);
            surveyed.unreplicated_since =
                watermark::unreplicated_since(database, domain, primary).map_err(unreadable)?;
            if surveyed.unreplicated_since.is_some() && domain == primary.domain_uuid {
                let packed = last_writes::pack(member, database, primary)?;
                surveyed.too_far_ahead = packed.is_none();
                surveyed.last_writes =
                    packed.filter(|_| survey.hand_over).map(|it| last_writes::seal(member, it)).transpose()?;
            }
        }
    }
    let mut identity = live.identity.clone();
    if let Some(database) = live.into_connection().filter(|_| survey.check_refresh) {
        let flaws = Snapshot::read(database).and_then(|snapshot| consistency::check(&snapshot));
        let flaws = flaws.map_err(|error| file.failure("read", error))?;
        surveyed.refresh_flaw = flaws.iter().find(|flaw| flaw.fails_a_refresh()).map(ToString::to_string);
    }
    surveyed.backups = backups(member);
    surveyed.keeps_for = member.volume.precious();

    if identity.is_none() && survey.make_identity && surveyed.origin.is_some() {
        let made = member.kanidmd()?.boot_for_identity(&member.scratch.database("identity.db"))?;
        surveyed.identity = Identity::Made(made.certificate().clone());
        identity = Some(made);
    }
    thread::scope(|scope| {
        scope.spawn(|| surveyed.supply_error = survey.try_supply.and_then(supply::try_link));
        surveyed.failed_dials =
            identity.iter().filter(|_| survey.dial).flat_map(|identity| dial_peers(member, identity)).collect();
    });
    let seal = |identity| member.sealing_key()?.seal(&identity, &member.task.member);
    let sealed = identity.filter(|_| survey.seal).map(seal).transpose()?;
    Ok(Report::Surveyed { member: Box::new(surveyed), sealed })
}

/// All at once, since each that is down may take seconds.
fn dial_peers(member: &Member, identity: &KeyHandle) -> Vec<FailedDial> {
    let dial = |peer: &PeerConfig| {
        let error = consumer::dial(&peer.url, &peer.certificate, identity).err()?;
        Some(FailedDial { pin: peer.certificate.fingerprint(), url: peer.url.clone(), error })
    };
    thread::scope(|scope| {
        let pulled = member.config.used_peers(Timestamp::now()).filter(|peer| peer.link != Link::AllowPull);
        let dials: Vec<_> = pulled.map(|peer| scope.spawn(move || dial(peer))).collect();
        dials.into_iter().filter_map(|dial| dial.join().ok()?).collect()
    })
}

/// This opens files beside the database, which could drop SQLite's locks: no [`Live`] may be open.
pub fn backups(member: &Member) -> BackupsOnVolume {
    let (server, mut places) = (&member.task.server, member.places());
    places.volumes.clone_from(&server.data_mounts);
    places.backup_folders.retain(|folder| server.is_on_pvc(folder));
    let (origin, own, keys) = (Origin::Local(LocalSource::default()), OwnLine::default(), Identities::none(""));
    let Ok(found) = Source::open(&origin, &places, &own, &keys).and_then(|source| source.list()) else {
        return BackupsOnVolume { unreadable: true, ..BackupsOnVolume::default() };
    };
    let by_hand = found.iter().filter(|backup| storage::time_in_name(&backup.name).is_none());
    BackupsOnVolume {
        newest: found.first().map(|backup| backup.taken_at),
        oldest: found.last().map(|backup| backup.taken_at),
        named: by_hand.take(NAMED_BACKUPS).map(|backup| backup.name.clone()).collect(),
        unreadable: false,
    }
}

pub fn describe(member: &Member, live: &Live) -> Surveyed {
    let config = &member.config;
    let peer = |peer: &PeerConfig| Peer {
        url: peer.url.clone(),
        pin: peer.certificate.fingerprint(),
        link: peer.link,
        certificate: Some(peer.certificate.clone()),
    };
    let certificate = live.identity.as_ref().map(|found| found.certificate().clone());
    Surveyed {
        origin: config.replication_origin.clone(),
        peers: config.peers.iter().map(peer).collect(),
        bad_pins: config.bad_pins(Timestamp::now()),
        poll_seconds: config.poll_seconds,
        domain_uuid: live.domain_uuid(),
        identity: certificate.map_or(Identity::Missing, Identity::Found),
        files_on_volume: config.files_on_pvc(&member.task.server),
        is_read_only: config.role == Role::ReadOnlyReplica,
        lock_seen: live.lock_seen,
        https_port: config.https_port(),
        replication_port: config.replication_address.map(|address| address.port()),
        ..Surveyed::default()
    }
}
