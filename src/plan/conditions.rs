//! One of an object's conditions, which keeps its time for as long as it keeps its status.

use api::ConditionType;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::whole_second;

pub struct Conditions<'a> {
    pub saved: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Conditions<'_> {
    pub fn of(&self, kind: ConditionType, holds: bool, reason: &str, message: &str) -> Condition {
        let (kind, value) = (kind.to_string(), if holds { "True" } else { "False" });
        let unchanged = self.saved.iter().find(|old| old.type_ == kind && old.status == value);
        Condition {
            last_transition_time: unchanged
                .map_or(Time(whole_second(self.now)), |old| old.last_transition_time.clone()),
            observed_generation: self.generation,
            type_: kind,
            status: value.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
        }
    }
}
