//! A connection to the cluster, and the waits on it that Ctrl-C can end.

use std::{io::Write, mem::discriminant, pin::pin, time::Duration};

use api::client::{self, Connection, News, Object, Restores, name_stem};
use api::protocol::{TaskKind, transfer::Received};
use api::{Failure, KanidmBackup, KanidmRestore, KanidmRestoreSpec, Reason, Source, Transfer, command_line, history};
use futures::future::{join_all, select_all, try_join_all};
use futures::{FutureExt, TryStreamExt};
use kube::{ResourceExt, api::ObjectMeta};
use model::shell_word;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::files::{self, IdentityFile, Outgoing};
use crate::page::{escape, warn};
use crate::port_forward::{Payload, PortForward};
use crate::progress::{Progress, View};
use crate::{Error, Page, Result};

/// Longer than the operator waits for the Job that removes a staged database.
const WITHDRAWAL: Duration = Duration::from_secs(60);

pub struct Session {
    pub restores: Restores,
    /// The flags that bring another command to the same namespace of the same cluster.
    pub flags: String,
    /// The command, and the flags of its own that a suggestion to run it again must repeat.
    pub command: (&'static str, String),
    /// They serve the object that is followed next.
    forwards: Vec<PortForward>,
    /// It takes the place of every spec's source.
    pub upload: Option<Outgoing>,
    pub identity: Option<IdentityFile>,
    signals: [Signal; 3],
}

impl Session {
    pub async fn open(connection: &Connection) -> Result<Self> {
        let restores = connection.open().await?;
        // Until the cluster has answered there is nothing to tidy, and Ctrl-C keeps its usual effect.
        restores.check().await?;
        let signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];

        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("context", &connection.context), ("kubeconfig", &kubeconfig), ("as", &connection.impersonate)];
        let flags = given.iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))));
        Ok(Self {
            flags: format!("-n {}{}", restores.namespace, flags.collect::<String>()),
            restores,
            command: ("run", String::new()),
            forwards: Vec::new(),
            identity: None,
            upload: None,
            signals,
        })
    }

    pub fn saved(&self) -> Vec<Received> {
        self.forwards.iter().flat_map(|forward| forward.saved.take()).collect()
    }

    /// What the next object must say, so that its Job and this plugin find each other.
    pub async fn carry(&mut self, task: TaskKind, payload: Payload) -> Result<Transfer> {
        self.forwards.retain(|earlier| discriminant(&earlier.payload) != discriminant(&payload));
        Ok(self.forwards.push_mut(PortForward::new(&self.restores.job_pods(), task, payload).await?).transfer())
    }

    /// Each restore gets a token of its own.
    async fn offer(&mut self, spec: &mut KanidmRestoreSpec) -> Result<()> {
        if let Some(files) = self.upload.clone() {
            spec.source = Source::Upload(self.carry(TaskKind::Stage, Payload::Up(files)).await?);
        }
        if let Some(keys) = self.identity.as_ref().map(|file| Payload::Keys(file.keys.clone())) {
            let task = if spec.log.is_some() { TaskKind::History } else { TaskKind::Stage };
            spec.age_identity_transfer = Some(self.carry(task, keys).await?);
        }
        Ok(())
    }

    /// Fails if Ctrl-C came while nothing was waiting for it.
    pub async fn check_signals(&mut self) -> Result<()> {
        // Lets the runtime deliver a signal that has only just arrived.
        tokio::task::yield_now().await;
        any(&mut self.signals).now_or_never().map_or(Ok(()), |()| Err(Error::untouched()))
    }

    /// Creates a real restore.
    pub async fn start(&mut self, mut restore: KanidmRestore) -> Result<KanidmRestore> {
        self.offer(&mut restore.spec).await?;
        self.check_signals().await?;
        self.restores.create(&restore).await.map_err(|error| match error {
            client::Error::Unreachable(_) => Error::Failed(format!(
                "{error}\nThe restore may have been created. Before you try again, run:\nkubectl get kdr {}",
                self.flags
            )),
            refusal => refusal.into(),
        })
    }

    /// Runs `spec` as a dry run and returns it once it has passed.
    pub async fn dry_run(&mut self, mut spec: KanidmRestoreSpec) -> Result<KanidmRestore> {
        self.offer(&mut spec).await?;
        let finished = self.dry_runs(vec![spec]).await?.remove(0);
        self.if_failed(&finished).await.map(|()| finished)
    }

    /// Runs them side by side, and returns each as it has ended. None stays in the cluster.
    pub async fn dry_runs(&mut self, specs: Vec<KanidmRestoreSpec>) -> Result<Vec<KanidmRestore>> {
        let (mut created, mut finished) = (Vec::new(), Vec::new());
        let run = async {
            for spec in specs {
                created.push(self.restores.create(&dry_run_of(spec)).await?);
            }
            for dry_run in &created {
                finished.push(self.follow(dry_run, Progress::new(&dry_run.spec)).await?.ok_or_else(Error::untouched)?);
            }
            Ok(finished)
        };
        let finished = run.await;
        join_all(created.iter().map(|dry_run| self.delete(dry_run))).await;
        finished
    }

    /// The operator's commands know neither this one nor its flags, so a choice of backups gets new ones.
    pub async fn if_failed(&self, restore: &KanidmRestore) -> Result<()> {
        let Some(status) = restore.status.as_ref().filter(|status| status.reason == Some(Reason::AmbiguousBackup))
        else {
            return Error::if_failed(restore);
        };
        let referred = match restore.spec.source.backup_ref() {
            Some((name, _)) => self.restores.of_kind::<KanidmBackup>().find(name).await?,
            None => None,
        };
        let cause = match referred {
            Some(_) => "That KanidmBackup was deleted and made again, so its name has meant several files.",
            None => "These backups are of several lines, as after a reinstall or beside a clone.",
        };
        let source =
            referred.and_then(|it| Source::at(&it.spec.destination, None)).unwrap_or(restore.spec.source.clone());
        let cause = Failure::new(Reason::AmbiguousBackup, format!("{cause} Name the one that you mean."));
        Err(self.ambiguous(&Failure { choices: status.available.clone(), ..cause }, &restore.spec, |_| source.clone()))
    }

    /// `place_of` says where the backup of a name is.
    pub fn ambiguous(&self, failure: &Failure, spec: &KanidmRestoreSpec, place_of: impl Fn(&str) -> Source) -> Error {
        let (verb, flags) = (self.command.0, format!("{}{}", self.command.1, self.file_flags()));
        let command = |backup: &str| command_line::of(verb, &spec.with_source(place_of(backup).naming(backup)), &flags);
        Failure::new(failure.reason, command_line::with_choices(failure, command).to_string()).into()
    }

    /// The flags for the user's files, and then those for the cluster.
    pub fn file_flags(&self) -> String {
        let file = self.upload.iter().map(|upload| files::flag("file", &upload.path));
        file.chain(self.identity.iter().map(|file| files::flag("identity", &file.path))).collect::<String>()
            + &self.flags
    }

    /// Says so, if it cannot.
    async fn delete(&self, restore: &KanidmRestore) -> bool {
        let Err(error) = self.restores.delete(restore).await else { return true };
        warn(&format!(
            "{error}\nTo remove the preview, run:\nkubectl delete kdr {} {}",
            restore.name_any(),
            self.flags
        ));
        false
    }

    /// Deletes a restore that was not approved, and waits until it has let go of its target, or for Ctrl-C.
    pub async fn withdraw(&mut self, restore: &KanidmRestore) {
        if !self.delete(restore).await {
            return;
        }
        let mut news = pin!(self.restores.watch(restore));
        let gone = async {
            while let Ok(Some(News::Changed(changed))) = news.try_next().await {
                if history::phase(&changed).is_finished() {
                    break;
                }
            }
        };
        tokio::select! {
            () = any(&mut self.signals) => {}
            _ = tokio::time::timeout(WITHDRAWAL, gone) => {}
        }
    }

    /// Shows an object's progress and returns it when it has finished. Nothing, if the user stopped watching.
    pub async fn follow<K: Object, V: View<K>>(&mut self, object: &K, mut view: V) -> Result<Option<K>> {
        let (forwards, pods, uid) = (&self.forwards, self.restores.job_pods(), object.uid().unwrap_or_default());
        let mut serving = pin!(try_join_all(forwards.iter().map(|forward| forward.serve(&pods, &uid))).fuse());
        let mut news = pin!(self.restores.of_kind().watch(object));
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                biased;
                () = any(&mut self.signals) => return Ok(None),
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
                Err(error) = &mut serving => return Err(error),
                _ = seconds.tick() => if forwards.iter().all(|forward| !forward.is_busy.get()) {
                    view.tick(&self.restores.namespace);
                },
            }
        }
    }

    /// Follows a restore that outlives the plugin, and says what to do next if the user stops watching.
    pub async fn follow_to_end(&mut self, restore: &KanidmRestore, progress: Progress) -> Result<KanidmRestore> {
        self.follow(restore, progress).await?.ok_or_else(|| {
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

    pub async fn confirm(&mut self, question: &str) -> Result<()> {
        let _ = write!(std::io::stderr(), "{} [y/N] ", escape(question));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
        let refusal = tokio::select! {
            biased;
            () = any(&mut self.signals) => Error::untouched(),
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

async fn any(signals: &mut [Signal]) {
    select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
}

fn dry_run_of(spec: KanidmRestoreSpec) -> KanidmRestore {
    let generate_name = Some(format!("{}-preview-", name_stem(&spec.target_ref.name)));
    let metadata = ObjectMeta { generate_name, ..Default::default() };
    KanidmRestore { metadata, spec: KanidmRestoreSpec { dry_run: true, ..spec }, status: None }
}
