//! A StatefulSet, a restore and an order, each of which a test may change.

use api::{AgentImageRef, KanidmRestore, TargetRef, protocol::Work};
use kanidm_restore_operator::{
    jobs::{self, JobOrder, Placement, Scope, Sizing},
    target::Target,
};
use serde_json::{Value, json};

pub struct Case {
    /// The spec of the member's pod.
    pub pod: Value,
    pub spec: Value,
    pub image: AgentImageRef,
    pub order: JobOrder,
}

impl Case {
    pub fn new() -> Self {
        let server = json!({"name": "kanidm", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
        Self {
            pod: json!({"containers": [server]}),
            spec: json!({"targetRef": {"name": "idm"}, "source": {"local": {}}}),
            image: AgentImageRef::default(),
            order: JobOrder {
                claim_id: None,
                name: "job".into(),
                member: "idm-1".into(),
                template_of: "idm-1".into(),
                claim: Some("data-idm-1".into()),
                placement: Placement::Anywhere,
                work: Work::Discard,
                likeness: Default::default(),
            },
        }
    }

    pub fn with_scope<T>(&self, build: impl FnOnce(&Scope) -> T) -> T {
        let set = json!({"metadata": {"name": "idm", "uid": "1"}, "spec": {
            "selector": {"matchLabels": {"app": "idm"}},
            "template": {"metadata": {"labels": {"app": "idm", "team": "auth"}}, "spec": self.pod},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        }});
        let target = Target::from_stateful_set(&serde_json::from_value(set).unwrap(), &TargetRef::default());
        let restore = json!({"metadata": {"name": "undo", "uid": "2"}, "spec": self.spec});
        let restore: KanidmRestore = serde_json::from_value(restore).unwrap();
        build(&Scope::of_restore(&restore, &target, &self.image))
    }

    /// The Job's pod template.
    pub fn template(&self) -> Value {
        json!(self.with_scope(|scope| jobs::job(scope, &self.order, Sizing::Least(&[]))).unwrap())["spec"]["template"]
            .take()
    }
}
