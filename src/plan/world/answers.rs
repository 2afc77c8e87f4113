//! What the API server said to dry runs of a restore's later writes.

use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers {
    /// For each trial, in order, the API server's words if it refused.
    pub refusals: Vec<Option<String>>,
    /// Nothing, without the right to list ResourceQuotas.
    pub limits: Option<Vec<Limit>>,
}

/// One resource of one ResourceQuota, in cores, bytes or objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub quota: String,
    pub resource: String,
    pub hard: f64,
    /// What is used by others than the members' pods and the restore's own pods and Jobs.
    pub others: f64,
    /// For each trial, in order, what it adds. A deletion's is negative.
    pub costs: Vec<f64>,
}

/// Answers, with what they are good for.
#[derive(Clone, Debug, PartialEq)]
pub struct Tried {
    /// A digest of the trials.
    pub question: String,
    pub at: Timestamp,
    pub answers: Answers,
}
