//! Whether a server whose pod has no readiness probe answers.

use std::{
    net::SocketAddr,
    thread::sleep,
    time::{Duration, Instant},
};

use api::protocol::Report;
use kanidmd::{host::Result, status};
use model::{Failure, Reason};

/// The operator then asks again, at whatever address the member has by then.
const PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(100);

pub fn run(server: SocketAddr) -> Result<Report> {
    let began = Instant::now();
    while let Err(cause) = status::ask(server) {
        if began.elapsed() > PATIENCE {
            return Err(Failure::new(Reason::BootFailed, format!("Kanidm does not answer at {server}: {cause}.")));
        }
        sleep(PAUSE);
    }
    Ok(Report::Tidied)
}
