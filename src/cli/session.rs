//! A connection to the cluster, and the waits on it that Ctrl-C can end.

use std::{io::Write, pin::pin, time::Duration};

use futures::{FutureExt, TryStreamExt, future::select_all};
use kube::{ResourceExt, api::ObjectMeta};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    Error,
    page::{Page, escape},
    progress::Progress,
};
use crate::{
    api::{Failure, KanidmRestore, KanidmRestoreSpec, Phase, history},
    client::{self, Connection, News, Restores, name_stem},
    model::shell_word,
};

pub struct Session {
    pub restores: Restores,
    /// The flags that bring another command to the same namespace of the same cluster.
    pub flags: String,
    signals: [Signal; 3],
}

impl Session {
    pub async fn open(connection: &Connection) -> Result<Self, Error> {
        let restores = connection.open().await?;
        // Until the cluster has answered there is nothing to tidy, and Ctrl-C keeps its usual effect.
        restores.check().await?;
        let signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];

        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("context", &connection.context), ("kubeconfig", &kubeconfig), ("as", &connection.impersonate)];
        let flags = given.iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))));
        Ok(Self { flags: format!("-n {}{}", restores.namespace, flags.collect::<String>()), restores, signals })
    }

    async fn interrupted(&mut self) {
        select_all(self.signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// Creates a real restore, unless Ctrl-C came while nothing was waiting for it.
    pub async fn start(&mut self, restore: &KanidmRestore) -> Result<KanidmRestore, Error> {
        // Lets the runtime deliver a signal that has only just arrived.
        tokio::task::yield_now().await;
        if self.interrupted().now_or_never().is_some() {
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

        let finished = self.follow(&created).await;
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

    /// Shows a restore's progress and returns it when it has finished. Nothing, if the user stopped watching.
    async fn follow(&mut self, restore: &KanidmRestore) -> Result<Option<KanidmRestore>, Error> {
        let mut progress = Progress::new(&restore.spec);
        let mut news = pin!(self.restores.watch(restore));
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                biased;
                () = self.interrupted() => return Ok(None),
                next = news.try_next() => match next? {
                    Some(News::Changed(restore)) => {
                        progress.update(restore.status.clone().unwrap_or_default());
                        if history::phase(&restore).is_finished() {
                            return Ok(Some(*restore));
                        }
                    }
                    Some(News::Reconnecting(why)) => progress.lost(&why),
                    Some(News::Gone) | None => return Err(Error::Failed(format!(
                        "{} was deleted. Its events say how it ended:\nkubectl events --for kdr/{0} {}",
                        restore.name_any(),
                        self.flags
                    ))),
                },
                _ = seconds.tick() => progress.tick(&self.restores.namespace),
            }
        }
    }

    /// Follows a restore that outlives the plugin, and says what to do next if the user stops watching.
    pub async fn follow_to_end(&mut self, restore: &KanidmRestore) -> Result<KanidmRestore, Error> {
        self.follow(restore).await?.ok_or_else(|| {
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
            () = self.interrupted() => Error::untouched(),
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
