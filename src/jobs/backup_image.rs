//! The container of `spec.backupImage`.

use api::protocol::{Origin, Work, paths};
use k8s_openapi::api::core::v1::{Container, PodSpec};

pub const BACKUP_IMAGE_CONTAINER: &str = "kanidm-restore-backup-image";

/// It is the agent's container with another image, and runs just before it.
pub fn add(pod: &mut PodSpec, image: &str, work: &Work) {
    let arguments: &[_] = match work {
        Work::Stage(stage) if !matches!(stage.origin, Origin::Previous(_)) => &["agent", "prepare"],
        // Only to see that the image can be had.
        Work::Start => &["--version"],
        _ => return,
    };
    let Some(agent) = pod.containers.first().cloned() else { return };
    pod.init_containers.get_or_insert_default().push(Container {
        name: BACKUP_IMAGE_CONTAINER.to_owned(),
        image: Some(image.to_owned()),
        command: Some([paths::AGENT].iter().chain(arguments).map(|word| (*word).to_owned()).collect()),
        args: agent.args.filter(|_| *work != Work::Start),
        ..agent
    });
}
