//! Names and identifiers that must not be mistaken for one another.

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! name_types {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

name_types! {
    /// The UID of a Kubernetes object.
    Uid,
    /// The name of a pod. A member goes by the name of its pod.
    PodName,
    /// The name of a PersistentVolumeClaim.
    ClaimName,
    /// The name of a PersistentVolume.
    VolumeName,
    /// The name of a node.
    NodeName,
    /// The name of a Service.
    ServiceName,
    /// The name of a Job.
    JobName,
    /// The name of a StatefulSet or Deployment, which holds one group of members.
    GroupName,
    /// One change in the log, or one bulk change.
    ChangeId,
    /// A line of backups: what one volume wrote of one installation.
    Line,
}

impl Line {
    /// `writer` is the UID of a PVC or, where that is unknown, whatever else tells the writers apart.
    pub fn of(writer: &str, installation: Option<Uuid>) -> Self {
        digest(format!("{writer}/{}", installation.unwrap_or_default()))[..Self::DIGITS].into()
    }

    pub const DIGITS: usize = 8;
}

/// One PVC, told apart from an earlier one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimId {
    pub uid: Uid,
    pub created: Timestamp,
}

/// One restore, told apart from an earlier one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreId {
    pub name: String,
    pub uid: Uid,
}

impl RestoreId {
    /// A name for this restore's own Jobs and folders: at most 37 characters, and safe in a path.
    pub fn slug(&self) -> String {
        format!("{}-{}", dns_prefix(&self.name, 30), &digest(self.uid.as_str())[..6])
    }
}

/// The SHA-256 of `data`, in hex.
pub fn digest(data: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, data.as_ref()))
}

/// `name` as a label value. A long one is cut, and ends in a hash so that it stays distinct.
pub fn label_value(name: &str) -> String {
    if name.len() <= 63 {
        return name.to_owned();
    }
    format!("{}-{}", dns_prefix(name, 54), &digest(name)[..8])
}

fn dns_prefix(name: &str, limit: usize) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let prefix: String = name.chars().map(plain).take(limit).collect();
    prefix.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_fit_a_label_and_stay_distinct() {
        let (a, b) = ("x".repeat(200) + "a", "x".repeat(200) + "b");
        assert_eq!(label_value(&a).len(), 63);
        assert_ne!(label_value(&a), label_value(&b));
        assert_eq!(label_value("undo.friday"), "undo.friday");
    }

    #[test]
    fn a_re_created_restore_has_another_slug() {
        let slug = |uid: &str| RestoreId { name: "a.b".repeat(80), uid: uid.into() }.slug();
        assert_ne!(slug("1"), slug("2"));
        assert!(slug("1").len() <= 37 && !slug("1").contains('.'));
    }
}
