//! The Job that reads a source PVC runs beside the primary, where a volume that is tied to another node cannot be had.

use crate::{
    api::{Member, Reason, Source},
    model::text::sentence,
    plan::restore::{
        context::{Context, Next, Stop},
        shared::tasks,
    },
    protocol::TaskKind,
};

pub fn is_within_reach<S>(context: &Context, task: TaskKind, primary: &Member) -> Next<S> {
    let Source::PersistentVolumeClaim(source) = &context.spec().source else { return Ok(()) };
    let pod = tasks::job(context, task, primary).and_then(|job| context.runner().pod(job));
    let refused = pod.and_then(|pod| pod.node.as_ref().zip(pod.trouble.as_ref()));
    let Some((node, trouble)) = refused.filter(|(_, trouble)| trouble.contains("NodeAffinity")) else { return Ok(()) };
    let message = format!(
        "PVC {} cannot be mounted on node {node}, beside the primary. The kubelet says: {} Copy the backup to a PVC that is on that node, or to S3.",
        source.claim_name,
        sentence(trouble)
    );
    Err(Stop::fail(Reason::VolumeUnusable, message))
}
