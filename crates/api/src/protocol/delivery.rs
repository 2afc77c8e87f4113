//! How a report reaches the operator without an API token.
//!
//! The kubelet cuts a termination message at 4 KiB, or less in a pod with over three containers. So all but the
//! shortest reports are in the container's log too, where the operator looks if the message is not whole.
//!
//! A report names entries, and a log collector outlives the pod. So the log has it encrypted, under a key that only the
//! start of the termination message has.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use directory::replication::Attributes;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use model::{Changes, Failure, Reason};

use super::{Report, SealingKey};

const MOST_BYTES: usize = 4096;
/// The containers of a pod, init containers included, share this equally.
const POD_BYTES: usize = 12 << 10;
/// This much is kept in a pod of 48 containers.
const SAFE_BYTES: usize = 256;
const SHORTENED: &str = "shortened ";
const SHORTENED_WARNING: &str = "Some names or warnings were left out, because the operator could not read a Job's log. See the chart value rights.podLogs.";
const LOG_PREFIX: &str = "report ";
const KEY_PREFIX: &str = "key=";
/// A container runtime splits lines of 16 KiB.
const LINE_BYTES: usize = 8000;
/// A log is outside data, and could unpack to any size.
const MOST_UNPACKED: u64 = 64 << 20;

impl Report {
    /// How much of a termination message the kubelet keeps in a pod with this many containers.
    pub fn room(containers: usize) -> usize {
        MOST_BYTES.min(POD_BYTES / containers.max(1))
    }

    /// A termination message of at most `bytes`, and the lines for the log.
    pub fn deliver(self, bytes: usize) -> (String, Vec<String>) {
        let Some((key, lines)) = self.log_lines() else { return (self.message_within(bytes), Vec::new()) };
        let start = format!("{KEY_PREFIX}{key} ");
        (format!("{start}{}", self.message_within(bytes.saturating_sub(start.len()))), lines)
    }

    /// Only lists of names, warnings and wording are shortened.
    pub fn message_within(mut self, bytes: usize) -> String {
        let mut message = self.json();
        if message.len() > bytes && self.drop_certificates() {
            message = format!("{SHORTENED}{}", self.json());
        }
        if let Some((_, warnings)) = self.preview().filter(|_| message.len() > bytes) {
            warnings.insert(0, SHORTENED_WARNING.to_owned());
        }
        while message.len() > bytes.max(SAFE_BYTES) {
            if !self.shorten() {
                let why = "A Job's report is too long for its termination message, and the operator could not read its log. Set the chart value rights.podLogs=true.";
                self = Self::Failed(Failure::new(Reason::MissingRight, why));
            }
            message = format!("{SHORTENED}{}", self.json());
        }
        message
    }

    pub fn from_message(message: &str) -> Option<Self> {
        serde_json::from_str(split_key(message).1.trim_start_matches(SHORTENED)).ok()
    }

    /// Whether the agent has shortened this termination message, or the kubelet has cut it.
    pub fn is_partial(message: &str) -> bool {
        let (key, report) = split_key(message);
        key.is_some() && (report.starts_with(SHORTENED) || Self::from_message(report).is_none())
    }

    /// The key, and the report encrypted under it. Nothing, if any termination message has room for the report.
    fn log_lines(&self) -> Option<(String, Vec<String>)> {
        let json = Some(self.json()).filter(|json| json.len() > SAFE_BYTES)?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        let packed = gzip.write_all(json.as_bytes()).and_then(|()| gzip.finish()).ok()?;
        let key: [u8; 32] = ring::rand::generate(&ring::rand::SystemRandom::new()).ok()?.expose();
        let sealed = SealingKey::new(&key)?.seal_bytes(packed, LOG_PREFIX).ok()?;
        let lines = sealed.as_bytes().chunks(LINE_BYTES).map(|chunk| format!("{LOG_PREFIX}{}", chunk.escape_ascii()));
        Some((STANDARD.encode(key), lines.collect()))
    }

    /// The whole of a termination message, from the log of the agent's container.
    pub fn message_in_log(partial: &str, log: &str) -> Option<String> {
        let key = SealingKey::new(&STANDARD.decode(split_key(partial).0?).ok()?)?;
        let sealed: String = log.lines().filter_map(|line| line.strip_prefix(LOG_PREFIX)).collect();
        let (packed, mut message) = (key.open_bytes(&sealed, LOG_PREFIX)?, String::new());
        GzDecoder::new(packed.as_slice()).take(MOST_UNPACKED).read_to_string(&mut message).ok()?;
        Self::from_message(&message).map(|_| message)
    }

    fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Only a rollback under Kaniop uses them, and it can do without.
    fn drop_certificates(&mut self) -> bool {
        let surveyed = match self {
            Self::Staged(staged) => &mut staged.primary,
            Self::Reviewed(reviewed) => &mut reviewed.primary,
            Self::Surveyed { member, .. } => member,
            _ => return false,
        };
        surveyed.peers.iter_mut().filter_map(|peer| peer.certificate.take()).count() > 0
    }

    fn preview(&mut self) -> Option<(&mut Option<Changes>, &mut Vec<String>)> {
        match self {
            Self::Staged(staged) => Some((&mut staged.changes, &mut staged.warnings)),
            Self::Reviewed(reviewed) => Some((&mut reviewed.changes, &mut reviewed.warnings)),
            Self::Swapped { outcome: Some(outcome), .. } => Some((&mut outcome.changes, &mut outcome.warnings)),
            _ => None,
        }
    }

    fn shorten(&mut self) -> bool {
        let diff = match self {
            Self::Staged(staged) => staged.diff.take(),
            Self::Traced { diff, .. } => diff.take(),
            _ => None,
        };
        if diff.is_some() {
            return true;
        }
        if let Some((changes, warnings)) = self.preview() {
            let samples = changes.iter_mut().flat_map(Changes::samples_mut);
            let longest = samples.map(|sample| &mut sample.names).max_by_key(|names| names.len());
            if longest.is_some_and(|names| names.drain(names.len() * 3 / 4..).count() > 0) || warnings.pop().is_some() {
                return true;
            }
        }
        match self {
            // A swap that has happened must never be taken for one that has failed.
            Self::Swapped { outcome, .. } => outcome.take().is_some(),
            Self::Failed(failure) if failure.choices.len() > 2 => failure.choices.pop().is_some(),
            Self::Failed(failure) if failure.message.len() < SAFE_BYTES / 4 => false,
            Self::Failed(failure) | Self::Unreachable(failure) => {
                let keep = failure.message.floor_char_boundary(failure.message.len() * 3 / 4);
                failure.message.replace_range(keep.., "…");
                true
            }
            Self::Listed { backups, .. } => backups.drain(backups.len() * 9 / 10..).count() > 0,
            Self::Sent { warnings, .. } => warnings.pop().is_some(),
            Self::Followed(followed) => std::mem::take(&mut followed.raced) != Attributes::Any,
            Self::Replayed { changed, warnings, .. } => {
                std::mem::take(changed) != Attributes::Any || warnings.pop().is_some()
            }
            Self::BackedUp(stored) => {
                stored.watermark.take().is_some() || stored.warnings.pop().or_else(|| stored.flaw.take()).is_some()
            }
            _ => false,
        }
    }
}

/// The key of the log, and the rest.
fn split_key(message: &str) -> (Option<&str>, &str) {
    let split = message.strip_prefix(KEY_PREFIX).and_then(|rest| rest.split_once(' '));
    split.map_or((None, message), |(key, report)| (Some(key), report))
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::protocol::{Staged, Surveyed};
    use model::{AvailableBackup, BackupInfo};

    #[test]
    fn a_long_failure_is_cut_and_keeps_its_reason() {
        let message = Report::Failed(Failure::new(Reason::BootFailed, "é\"".repeat(9000))).message_within(MOST_BYTES);
        assert!(message.len() <= MOST_BYTES);
        assert!(matches!(Report::from_message(&message), Some(Report::Failed(f)) if f.reason == Reason::BootFailed));
    }

    #[test]
    fn a_crowded_preview_loses_names_and_keeps_counts() {
        let mut changes = Changes::default();
        for sample in changes.samples_mut() {
            sample.count = 5000;
            sample.names = vec!["n".repeat(60); 10];
        }
        let staged = Staged {
            primary: Surveyed::default(),
            backup: BackupInfo::default(),
            domain_uuid: Uuid::nil(),
            backup_identity: None,
            changes: Some(changes),
            admin_changed: false,
            data_bytes: 0,
            credentials: None,
            verified_by: None,
            diff: None,
            is_partial: false,
            can_replicate: false,
            deletes_previous: Vec::new(),
            warnings: vec!["kept".into()],
        };
        let message = Report::Staged(Box::new(staged)).message_within(MOST_BYTES);
        let Some(Report::Staged(mut read)) = Report::from_message(&message) else { panic!("unreadable: {message}") };
        assert!(message.len() <= MOST_BYTES);
        assert_eq!(read.warnings, [SHORTENED_WARNING, "kept"]);
        assert!(
            read.changes.as_mut().unwrap().samples_mut().all(|sample| sample.count == 5000 && !sample.names.is_empty())
        );
    }

    #[test]
    fn a_report_of_megabytes_comes_whole_through_the_log() {
        let backup = |n: u32| AvailableBackup { name: format!("b\n{n}"), bytes: n.into(), ..Default::default() };
        let report = Report::Listed { backups: (0..60_000).map(backup).collect(), total: 60_000, installation: None };
        let (message, lines) = report.clone().deliver(2000);
        let log = format!("INFO done\n{}\nINFO bye", lines.join("\n"));
        let whole = Report::message_in_log(&message, &log).unwrap();
        assert!(whole.len() > 3 << 20);
        assert_eq!(Report::from_message(&whole).as_ref(), Some(&report));
        assert_eq!(Report::message_in_log(&message, &lines[..lines.len() - 1].join("\n")), None);
        assert_eq!(Report::message_in_log(&report.deliver(2000).0, &log), None, "another key has opened the log");
        assert!(message.len() <= 2000 && Report::is_partial(&message) && !Report::is_partial(&whole));
    }

    #[test]
    fn a_message_that_the_kubelet_has_cut_still_opens_the_log() {
        let report = Report::Failed(Failure::new(Reason::BootFailed, "x".repeat(1000)));
        let (message, lines) = report.clone().deliver(MOST_BYTES);
        assert!(!Report::is_partial(&message) && Report::is_partial(&message[..SAFE_BYTES]));
        let whole = Report::message_in_log(&message[..SAFE_BYTES], &lines.join("\n")).unwrap();
        assert_eq!(Report::from_message(&whole), Some(report));
    }
}
