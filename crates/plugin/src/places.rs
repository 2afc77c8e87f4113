//! With no place named, backups are wherever the target's schedules write, and on its volume.

use std::cmp::Reverse;

use api::{AvailableBackup, Destination, KanidmRestoreSpec, Reason, Source, TargetRef};
use jiff::Timestamp;
use model::{lines, shell_word};
use uuid::Uuid;

use crate::page::{say, warn};
use crate::{Error, Order, Result, Session, lookup};

/// The backups of several places, the newest first.
#[derive(Default)]
pub struct Everywhere {
    pub backups: Vec<(AvailableBackup, Source)>,
    pub warnings: Vec<String>,
    pub unlisted: Vec<(Source, Error)>,
    /// The live database's domain UUID, if any Job has seen a sound one.
    pub installation: Option<Uuid>,
}

/// Where to look. `order.spec.source` is the volume, unless a place is named.
pub async fn of(session: &Session, order: &Order) -> Result<Vec<Source>> {
    let (Source::Local(local), false) = (&order.spec.source, order.names_place) else {
        return Ok(vec![order.spec.source.clone()]);
    };
    let (schedules, mut places) = (lookup::schedules(&session.restores, &order.spec.target_ref).await?, Vec::new());
    let destinations = schedules.iter().map(|schedule| &schedule.spec.template.destination);
    for destination in destinations.chain([&Destination::Local(Default::default())]) {
        let place = Source::at(destination, local.before).filter(|place| !places.contains(place));
        places.extend(place);
    }
    Ok(places)
}

pub async fn list(session: &mut Session, target: &TargetRef, places: Vec<Source>) -> Result<Everywhere> {
    let spec = |place: &Source| KanidmRestoreSpec {
        list_backups: true,
        ..KanidmRestoreSpec::new(target.clone(), place.clone())
    };
    let (answers, mut all) = (session.dry_runs(places.iter().map(spec).collect()).await?, Everywhere::default());
    let is_alone = places.len() == 1;
    for (place, answer) in places.into_iter().zip(answers) {
        match Error::if_failed(&answer).map(|()| answer.status.unwrap_or_default()) {
            Ok(status) => {
                all.backups.extend(status.available.into_iter().map(|backup| (backup, place.clone())));
                all.warnings.extend(status.warnings);
                all.installation = all.installation.or(status.live_domain_uuid);
            }
            Err(error) if is_alone => return Err(error),
            // A schedule has yet to make its folder.
            Err(Error::Refused(failure)) if failure.reason == Reason::BackupNotFound => {}
            Err(error) => all.unlisted.push((place, error)),
        }
    }
    // Kanidm's own backups name no volume. Without the live database, only ours elsewhere show whose they are.
    let own = all.backups.iter().find(|(backup, _)| backup.own_line).and_then(|(backup, _)| backup.domain_uuid);
    if all.installation.is_none() && own.is_some() {
        let on_volume = all.backups.iter_mut().filter(|(_, place)| matches!(place, Source::Local(_)));
        on_volume.for_each(|(backup, _)| backup.own_line |= backup.domain_uuid == own);
    }
    all.backups.sort_by_key(|(backup, _)| Reverse(backup.taken_at));
    Ok(all)
}

/// The spec, with the place that has the backup which was named, or else the newest data. The session gets the files.
pub async fn find(session: &mut Session, order: Order) -> Result<KanidmRestoreSpec> {
    let places = of(session, &order).await?;
    let Order { spec, upload, identity, .. } = order;
    (session.upload, session.identity) = (upload, identity);
    let (Source::Local(local), [first, _, ..]) = (&spec.source, places.as_slice()) else { return Ok(spec) };
    let first = first.clone();
    // The log has the volume's backups beside those of its source.
    let reads_log = spec.log.is_some() || spec.revert.is_some();
    // The journal lies where the first schedule writes.
    if (reads_log || spec.at.is_some()) && local.file_name.is_none() {
        for place in places.iter().skip(1).filter(|place| reads_log && !matches!(place, Source::Local(_))) {
            let (read, other) = (in_words(&first), in_words(place));
            warn(&format!("This reads {read}, and not {other}. For the backups there, pass --s3 or --claim."));
        }
        return Ok(spec.with_source(first));
    }
    let Everywhere { backups, unlisted, installation, .. } = list(session, &spec.target_ref, places).await?;
    let place_of = |name: &str| backups.iter().find(|(backup, _)| backup.name == name).map(|(_, place)| place.clone());
    if let Some(name) = &local.file_name {
        return Ok(place_of(name).map_or(spec.clone(), |place| spec.with_source(place.naming(name))));
    }
    for (place, error) in unlisted {
        if !matches!(place, Source::Local(_)) {
            let why = format!("{} may have the newest backup, and cannot be listed. {error}", in_words(&place));
            return Err(Error::Failed(why + "\nTo look elsewhere, pass --local, --claim or --s3."));
        }
        warn(&format!("The primary's volume was not searched. {error}"));
    }

    let summaries: Vec<_> = backups.iter().map(|(backup, _)| backup.clone()).collect();
    let line = lines::choose(&summaries, None, Timestamp::now())
        .map_err(|failure| session.ambiguous(&failure, &spec, |name| place_of(name).unwrap_or(first.clone())))?;
    let eligible = backups.iter().filter(|(backup, _)| !backup.only_by_name);
    let mut of_line = eligible.clone().filter(|(backup, _)| line.is_none_or(|line| backup.may_share_line_with(line)));
    let Some((chosen, place)) = of_line.next() else { return Ok(spec.with_source(first)) };
    // The restore itself names those in its own place.
    if let Some((newer, other)) = eligible.clone().next().filter(|(_, other)| other != place) {
        warn(&format!("Skipped the newer backup {:?} in {}: it is of another line.", newer.name, in_words(other)));
    }

    let is_whole_restore =
        !(spec.diff || spec.list_backups || spec.selection().names_entries()) && spec.sha256.is_none();
    let reach = chosen.journal_until.unwrap_or(chosen.taken_at);
    let further =
        of_line.filter(|(it, _)| is_whole_restore && it.domain_uuid != installation && it.journal_until > Some(reach));
    let Some((_, other)) = further.max_by_key(|(it, _)| it.journal_until).filter(|(_, other)| other != place) else {
        return Ok(spec.with_source(place.clone()));
    };
    say(&format!(
        "The live data cannot be read, and the journal in {} goes past the newest backup. Taking that. For the backup, pass --backup {}",
        in_words(other),
        shell_word(&chosen.name)
    ));
    Ok(spec.with_source(other.clone()))
}

pub fn in_words(place: &Source) -> String {
    match place {
        Source::S3(s3) => format!("bucket {}", s3.bucket),
        Source::PersistentVolumeClaim(claim) => format!("PVC {}", claim.claim_name),
        _ => "the primary's volume".to_owned(),
    }
}
