//! Waiting for something that a server does in its own time.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// Long enough for a busy machine: it only bounds how long a failing test takes.
const PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(300);

/// Polls until `probe` gives a value, and panics naming `what` if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(PAUSE);
    }
}

/// Polls until `holds` is true, and panics naming `what` if it never is.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
