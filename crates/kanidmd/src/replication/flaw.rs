//! What makes TLS refuse a certificate that is pinned. Kanidm checks with the same library.

use directory::{Certificate, Fingerprint};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use serde::{Deserialize, Serialize};
use url::Url;
use webpki::{EndEntityCert, Error, KeyUsage};

/// A certificate that another node has just made becomes valid before a seed gives up.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
const NAMES_SHOWN: usize = 3;

/// A certificate in a member's configuration that will not get through a handshake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BadPin {
    pub pin: Fingerprint,
    pub flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Flaw {
    Expired { at: Timestamp },
    NotYetValid { until: Timestamp },
    WrongName { dialled: String, names: Vec<String> },
}

impl Flaw {
    /// Both sides check the dates, and only one that dials checks the name. What cannot be parsed is not judged.
    pub fn find(certificate: &Certificate, dialled: Option<&Url>, now: Timestamp) -> Option<Self> {
        let der = CertificateDer::from(certificate.der());
        let certificate = EndEntityCert::try_from(&der).ok()?;
        of_dates(&certificate, now).or_else(|| of_name(&certificate, dialled?))
    }
}

fn of_dates(certificate: &EndEntityCert, now: Timestamp) -> Option<Flaw> {
    let time = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
    let timestamp = |time: UnixTime| Timestamp::from_second(time.as_secs().try_into().ok()?).ok();
    // The dates are checked before any issuer is looked for.
    match certificate.verify_for_usage(&[], &[], &[], time, KeyUsage::server_auth(), None, None).err()? {
        Error::CertExpired { not_after, .. } => Some(Flaw::Expired { at: timestamp(not_after)? }),
        Error::CertNotValidYet { not_before, .. } => {
            let until = timestamp(not_before).filter(|until| until.duration_since(now) > CLOCK_SKEW)?;
            Some(Flaw::NotYetValid { until })
        }
        _ => None,
    }
}

fn of_name(certificate: &EndEntityCert, dialled: &Url) -> Option<Flaw> {
    let name = dialled.domain().and_then(|host| ServerName::try_from(host).ok());
    let matches = name.is_some_and(|name| certificate.verify_is_valid_for_subject_name(&name).is_ok());
    (!matches).then(|| Flaw::WrongName {
        dialled: dialled.host_str().unwrap_or_default().to_owned(),
        names: certificate.valid_dns_names().take(NAMES_SHOWN).map(str::to_owned).collect(),
    })
}
