//! The plugin's end of a transfer. The bytes go over the user's own port-forward, and never through the operator.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};
use std::{convert::Infallible, sync::Arc, time::Duration};

use api::client::{self, JobPods};
use api::protocol::transfer::{self, Received, Token};
use api::{Transfer, protocol::TaskKind};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use storage::Identities;
use tokio::time::{sleep, timeout};
use tokio_util::io::SyncIoBridge;

use crate::files::{Incoming, Outgoing};
use crate::{Error, Result, page::alert};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const ANSWER: Duration = Duration::from_secs(15);

pub enum Payload {
    Up(Outgoing),
    Down(Incoming),
    /// The keys of the files that the Job asks about.
    Keys(Arc<Identities>),
}

/// Carries one file to or from the Job of one restore or backup.
pub struct PortForward {
    token: Arc<Token>,
    task: TaskKind,
    pub payload: Payload,
    /// Its progress bar has the terminal's last line.
    pub is_busy: Cell<bool>,
    pub saved: RefCell<Vec<Received>>,
}

impl PortForward {
    pub async fn new(pods: &JobPods, task: TaskKind, payload: Payload) -> Result<Self> {
        pods.check().await.map_err(with_role)?;
        Ok(Self { token: Token::new()?.into(), task, payload, is_busy: false.into(), saved: RefCell::default() })
    }

    pub fn transfer(&self) -> Transfer {
        self.token.transfer()
    }

    /// Serves each pod that the task gets, since a Job that is lost is run again.
    pub async fn serve(&self, pods: &JobPods, owner: &str) -> Result<Infallible> {
        let (mut served, mut has_warned) = (Vec::new(), false);
        loop {
            let visited = async {
                let Some(pod) = pods.running(owner, self.task).await?.into_iter().find(|it| !served.contains(it))
                else {
                    return Ok(());
                };
                // Each of a pod's containers may ask for keys.
                if self.visit(pods, &pod).await? && !matches!(self.payload, Payload::Keys(_)) {
                    served.push(pod);
                }
                Ok(())
            };
            match visited.await {
                Err(Error::Cluster(error @ client::Error::Forbidden(_))) => return Err(with_role(error)),
                Err(Error::Cluster(error)) if !std::mem::replace(&mut has_warned, true) => {
                    alert("Retrying:", &format!("no port-forward to the Job yet: {error}"));
                }
                Ok(()) | Err(Error::Cluster(_)) => {}
                Err(error) => return Err(error),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// False, if the agent does not listen yet.
    async fn visit(&self, pods: &JobPods, pod: &str) -> Result<bool> {
        let (port, token) = (transfer::port(&self.transfer()), Arc::clone(&self.token));
        let mut forward = pods.forward(pod, port).await?;
        let Some((stream, refused)) = forward.take_stream(port).zip(forward.take_error(port)) else { return Ok(false) };
        let mut stream = SyncIoBridge::new(stream);
        let greeting = timeout(ANSWER, blocking(move || token.present(&mut stream).map(|()| stream)));
        let greeted = tokio::select! {
            greeted = greeting => greeted.ok().and_then(Result::ok),
            Some(_) = refused => None,
        };
        self.is_busy.set(greeted.is_some() && !matches!(self.payload, Payload::Keys(_)));
        let carried = match greeted {
            Some(stream) => self.carry(stream).await.map(|()| true),
            None => Ok(false),
        };
        self.is_busy.set(false);
        forward.abort();
        carried.map_err(|error| Error::Failed(format!("the file's transfer failed: {error}. Run the command again.")))
    }

    async fn carry(&self, mut stream: impl Read + Write + Send + 'static) -> io::Result<()> {
        let style = ProgressStyle::with_template("{bytes} of {total_bytes} {wide_bar} {bytes_per_sec}, {eta} left");
        let bar =
            ProgressBar::new(0).with_style(style.map_err(io::Error::other)?).with_finish(ProgressFinish::AndClear);
        match &self.payload {
            Payload::Keys(keys) => {
                let keys = Arc::clone(keys);
                // If the Job has gone meanwhile, its restore says so.
                blocking(move || transfer::give_keys(&mut stream, &keys)).await.or(Ok(()))
            }
            Payload::Up(files) => {
                let files = files.clone();
                blocking(move || transfer::send(&mut stream, files.open(&bar)?)).await
            }
            Payload::Down(incoming) => {
                let folder = incoming.folder().to_owned();
                let (received, mut stream) = blocking(move || {
                    let show = |header: &transfer::Header, done: u64| {
                        bar.update(|state| {
                            state.set_len(header.bytes.max(done));
                            state.set_pos(done);
                        })
                    };
                    Ok((transfer::receive(&mut stream, &folder, show)?, stream))
                })
                .await?;
                self.saved.replace(incoming.keep(received)?);
                // The agent hangs up once it has heard. Hanging up first could lose the word on its way.
                let confirmed = blocking(move || transfer::confirm(&mut stream).and_then(|()| stream.read(&mut [0])));
                timeout(ANSWER, confirmed).await.ok();
                Ok(())
            }
        }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn with_role(error: client::Error) -> Error {
    match error {
        client::Error::Forbidden(why) => Error::Failed(format!(
            "{why}. --file and --identity take the operator's transfer role, which the chart value userRoles.transfer=true makes."
        )),
        other => other.into(),
    }
}
