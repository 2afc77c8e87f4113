//! What each kind of target is, and what it can do. The planner asks this, and never tests the kind.

use api::TargetKind;

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// No pod is made while another has its name. So a placeholder fences it, and deleting it is a safe restart.
    pub fixes_names: bool,
    /// Its own operator would undo a scale-down, and can be told to leave it alone.
    pub pauses: bool,
    /// Its own operator makes the peers trust a certificate that is published in a Secret.
    pub distributes_certificates: bool,
    /// Its own operator keeps the admin passwords in a Secret, and resets them if that is deleted.
    pub resets_admin_passwords: bool,
    /// Its own operator labels each PVC with its group, so a PVC is known after its group has gone.
    pub labels_claims: bool,
}

impl Capabilities {
    pub(super) fn of(kind: TargetKind) -> Self {
        match kind {
            TargetKind::StatefulSet | TargetKind::Deployment => Self {
                fixes_names: kind == TargetKind::StatefulSet,
                pauses: false,
                distributes_certificates: false,
                resets_admin_passwords: false,
                labels_claims: false,
            },
            TargetKind::Kanidm => Self {
                fixes_names: true,
                pauses: true,
                distributes_certificates: true,
                resets_admin_passwords: true,
                labels_claims: true,
            },
        }
    }
}
