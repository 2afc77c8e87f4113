//! The preview: what a restore does to the directory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// What the restore does to the directory, compared with the primary's live data. After the swap, what really went in.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    /// How many exist now and not in the backup.
    #[serde_with(skip_apply)]
    pub removed: u32,
    /// How many exist in the backup and not now.
    #[serde_with(skip_apply)]
    pub revived: u32,
    /// How many differ, login bookkeeping aside.
    #[serde_with(skip_apply)]
    pub modified: u32,
    /// People and service accounts.
    pub accounts: KindChanges,
    /// Groups.
    pub groups: KindChanges,
    /// OAuth2 clients.
    pub oauth2_clients: KindChanges,
    /// Access controls, settings and all other entries. The three counts leave them out.
    pub other: KindChanges,
    pub security: SecurityChanges,
    pub lost: LostChanges,
    /// Credentials that were added since the backup, and stay. After a break-in, the intruder's are among them.
    pub kept_credentials: Sample,
    /// References that are left out, because of an entry that stays as it is or does not exist.
    pub dropped_references: Sample,
    /// Changes that a revert or an undo leaves as they are today, each with the cause.
    pub conflicts: Sample,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KindChanges {
    /// Those that exist now and not in the backup.
    pub removed: Sample,
    /// Those that exist in the backup and not now.
    pub revived: Sample,
    /// Those that differ.
    pub modified: Sample,
}

/// What the entries that stay lose of the changes since the backup.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LostChanges {
    /// Group memberships that end, as "member in group".
    pub memberships: Sample,
    /// Entries that get an earlier name back, as "today's to the backup's".
    pub renames: Sample,
    /// Passwords, passkeys, keys and tokens that stop working.
    pub credentials: Sample,
    /// Scope maps and claim maps that go.
    pub oauth2_access: Sample,
    /// Entries with other attributes that are overwritten, as "entry (attributes)".
    pub values: Sample,
}

/// Access that the restore gives back, and that may have been taken away on purpose.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SecurityChanges {
    /// Those of the changes below that concern a member of idm_high_privilege or a rule for everyone, in words.
    pub privileged: Sample,
    /// Accounts that are expired or locked now and not afterwards, or that expire later.
    pub accounts_unlocked: Sample,
    /// Accounts that get back a password, passkey, SSH key, token, upstream link or recovery address that they no longer have.
    pub credentials_restored: Sample,
    /// Group memberships that come back, as "member in group".
    pub memberships_regained: Sample,
    /// OAuth2 clients whose secret in the backup is not their current one.
    pub oauth2_secrets_changed: Sample,
    /// Scope maps and claim maps that come back, and OAuth2 clients' keys and settings that change.
    pub oauth2_access_changed: Sample,
    /// Accounts with a session or a reset link that is valid again.
    pub sessions_restored: Sample,
    /// Entry managers that come back, as "manager of entry".
    pub managers_regained: Sample,
    /// Access controls, account policies and the domain's settings that change.
    pub rules_changed: Sample,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sample {
    /// How many there are.
    pub count: u32,
    /// The first 250, the privileged first. For entries that are revived or modified, the first 10.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl Changes {
    /// Whether every entry stays as it is.
    pub fn is_empty(&self) -> bool {
        self.removed + self.revived + self.modified == 0 && is_default(&self.other)
    }

    /// Whether all that the live data has is in the result too.
    pub fn loses_nothing(&self) -> bool {
        self.removed + self.other.removed.count + self.other.modified.count == 0 && is_default(&self.lost)
    }

    /// Every list of names, for a caller that must shorten them.
    pub fn samples_mut(&mut self) -> impl Iterator<Item = &mut Sample> {
        let (security, lost) = (&mut self.security, &mut self.lost);
        [&mut self.accounts, &mut self.groups, &mut self.oauth2_clients, &mut self.other]
            .into_iter()
            .flat_map(|kind| [&mut kind.removed, &mut kind.revived, &mut kind.modified])
            .chain([
                &mut security.accounts_unlocked,
                &mut security.credentials_restored,
                &mut security.memberships_regained,
                &mut security.oauth2_secrets_changed,
                &mut security.oauth2_access_changed,
                &mut security.sessions_restored,
                &mut security.managers_regained,
                &mut security.rules_changed,
                &mut security.privileged,
                &mut lost.memberships,
                &mut lost.renames,
                &mut lost.credentials,
                &mut lost.oauth2_access,
                &mut lost.values,
                &mut self.kept_credentials,
                &mut self.dropped_references,
                &mut self.conflicts,
            ])
    }
}
