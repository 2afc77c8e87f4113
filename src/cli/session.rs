//! A connection to the cluster, and the waits on it that Ctrl-C can end.

use std::{io::Write, pin::pin, time::Duration};

use futures::{
    FutureExt, TryStreamExt,
    future::{OptionFuture, select_all},
};
use kube::{ResourceExt, api::ObjectMeta};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    Error,
    courier::{Courier, Load},
    page::{Page, escape},
    progress::{Progress, View},
};
use crate::{
    api::{Failure, KanidmRestore, KanidmRestoreSpec, Phase, Transfer},
    client::{self, Connection, News, Object, Restores, name_stem},
    model::shell_word,
    protocol::TaskKind,
};

pub struct Session {
    pub restores: Restores,
    /// The flags that bring another command to the same namespace of the same cluster.
    pub flags: String,
    /// It serves the object that is followed next.
    pub courier: Option<Courier>,
    signals: Signals,
}

struct Signals([Signal; 3]);

impl Signals {
    async fn any(&mut self) {
        select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

impl Session {
    pub async fn open(connection: &Connection) -> Result<Self, Error> {
        let restores = connection.open().await?;
        // Until the cluster has answered there is nothing to tidy, and Ctrl-C keeps its usual effect.
        restores.check().await?;
        let signals = Signals([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]);

        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("context", &connection.context), ("kubeconfig", &kubeconfig), ("as", &connection.impersonate)];
        let flags = given.iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))));
        Ok(Self {
            flags: format!("-n {}{}", restores.namespace, flags.collect::<String>()),
            restores,
            courier: None,
            signals,
        })
    }

    /// What the next object must say, so that its Job and this plugin find each other.
    pub async fn carry(&mut self, task: TaskKind, load: Load) -> Result<Transfer, Error> {
        Ok(self.courier.insert(Courier::new(&self.restores.job_pods(), task, load).await?).transfer())
    }

    /// Creates a real restore, unless Ctrl-C came while nothing was waiting for it.
    pub async fn start(&mut self, restore: &KanidmRestore) -> Result<KanidmRestore, Error> {
        // Lets the runtime deliver a signal that has only just arrived.
        tokio::task::yield_now().await;
        if self.signals.any().now_or_never().is_some() {
            return Err(Error::untouched());
        }
        self.restores.create(restore).await.map_err(|error| match error {
            client::Error::Unreachable(_) => Error::Failed(format!(
                "{error}\nThe restore may have been created. Before you try again, run:\nkubectl get kdr {}",
                self.flags
            )),
            refusal => refusal.into(),
        })
    }

    /// Runs `spec` as a dry run and returns it once it has passed. The object is deleted however that goes.
    pub async fn dry_run(&mut self, spec: KanidmRestoreSpec) -> Result<KanidmRestore, Error> {
        let generate_name = Some(format!("{}-preview-", name_stem(&spec.target_ref.name)));
        let metadata = ObjectMeta { generate_name, ..Default::default() };
        let spec = KanidmRestoreSpec { dry_run: true, ..spec };
        let created = self.restores.create(&KanidmRestore { metadata, spec, status: None }).await?;

        let finished = self.follow(&created, Progress::new(&created.spec)).await;
        if let Err(error) = self.restores.delete(&created).await {
            let left = format!(
                "{error}\nTo remove the dry run, run:\nkubectl delete kdr {} {}",
                created.name_any(),
                self.flags
            );
            Page::default().warning(&left).eprint();
        }
        let finished = finished?.ok_or_else(Error::untouched)?;
        match finished.status.as_ref().filter(|status| status.phase == Phase::Failed) {
            None => Ok(finished),
            Some(status) => Err(match status.reason {
                Some(reason) => Failure::new(reason, &status.message).into(),
                None => Error::Failed(status.message.clone()),
            }),
        }
    }

    /// Shows an object's progress and returns it when it has finished. Nothing, if the user stopped watching.
    pub async fn follow<K: Object, V: View<K>>(&mut self, object: &K, mut view: V) -> Result<Option<K>, Error> {
        let (courier, pods, uid) = (self.courier.as_ref(), self.restores.job_pods(), object.uid().unwrap_or_default());
        let mut serving = pin!(OptionFuture::from(courier.map(|courier| courier.serve(&pods, &uid))).fuse());
        let mut news = pin!(self.restores.of_kind().watch(object));
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                biased;
                () = self.signals.any() => return Ok(None),
                next = news.try_next() => match next? {
                    Some(News::Changed(changed)) if view.update(&changed) => return Ok(Some(*changed)),
                    Some(News::Changed(_)) => {}
                    Some(News::Reconnecting(why)) => view.lost(&why),
                    Some(News::Gone) | None => return Err(Error::Failed(format!(
                        "{} was deleted. Its events say how it ended:\nkubectl events --for {}/{0} {}",
                        object.name_any(),
                        V::SHORT_NAME,
                        self.flags
                    ))),
                },
                Some(Err(error)) = &mut serving => return Err(error),
                _ = seconds.tick() => if courier.is_none_or(|courier| !courier.is_busy.get()) {
                    view.tick(&self.restores.namespace);
                },
            }
        }
    }

    /// Follows a restore that outlives the plugin, and says what to do next if the user stops watching.
    pub async fn follow_to_end(&mut self, restore: &KanidmRestore) -> Result<KanidmRestore, Error> {
        self.follow(restore, Progress::new(&restore.spec)).await?.ok_or_else(|| {
            Error::Interrupted(format!("the restore goes on without you.\n{}", self.next_steps(&restore.name_any())))
        })
    }

    pub fn next_steps(&self, name: &str) -> String {
        format!(
            "To watch it:\n  kubectl kanidm-restore status {name} --watch {0}\n\
             To cancel it:\n  kubectl delete kdr {name} {0}\n\
             Until Verifying ends, cancelling puts everything back. After that, the restore finishes first.",
            self.flags
        )
    }

    pub async fn confirm(&mut self, question: &str) -> Result<(), Error> {
        let _ = write!(std::io::stderr(), "{} [y/N] ", escape(question));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
        let refusal = tokio::select! {
            biased;
            () = self.signals.any() => Error::untouched(),
            answer = answer => match answer.ok().flatten().map(|line| line.trim().to_lowercase()).as_deref() {
                Some("y" | "yes") => return Ok(()),
                Some(_) => return Err(Error::Declined),
                None => Error::Declined,
            },
        };
        // No Enter ended the question's line.
        Page::default().gap().eprint();
        Err(refusal)
    }
}
