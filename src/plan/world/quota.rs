//! The namespace's limits on the number of pods.

#[derive(Clone, Debug, PartialEq)]
pub enum PodQuotas {
    Read(Vec<PodQuota>),
    Forbidden,
}

impl Default for PodQuotas {
    fn default() -> Self {
        Self::Read(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodQuota {
    pub name: String,
    pub hard: u64,
    pub used: u64,
}
