//! Just enough of an API server to hold KanidmRestores in the namespace `idp`, with a script for an operator.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

const PATH: &str = "/apis/kanidm-restore.dev/v1beta1/namespaces/idp/kanidmrestores";

/// Gives a new restore's statuses, in order, from its spec.
type Script = dyn Fn(&Value) -> Vec<Value> + Send;

struct State {
    script: Box<Script>,
    created: Vec<Value>,
    deleted: Vec<String>,
    /// Of other kinds, with their plurals.
    others: Vec<(&'static str, Value)>,
    refusal: Option<(u16, &'static str)>,
    /// The plural of a kind that may not be read.
    forbidden: Option<&'static str>,
    /// The paths of other kinds that have been asked for.
    read: Vec<String>,
}

pub struct ApiServer {
    state: Arc<Mutex<State>>,
    kubeconfig: NamedTempFile,
}

impl ApiServer {
    pub fn start(script: impl Fn(&Value) -> Vec<Value> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "idp"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        let kubeconfig = NamedTempFile::new().unwrap();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();

        let state = State {
            script: Box::new(script),
            created: vec![],
            deleted: vec![],
            others: vec![],
            refusal: None,
            forbidden: None,
            read: vec![],
        };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { state, kubeconfig }
    }

    pub fn refusing(code: u16, message: &'static str) -> Self {
        let server = Self::start(|_| vec![]);
        server.state.lock().unwrap().refusal = Some((code, message));
        server
    }

    pub fn plugin(&self, args: &[&str]) -> Command {
        let mut command = super::plugin(args);
        command.env("KUBECONFIG", self.kubeconfig.path());
        command
    }

    /// Puts in a restore that is already at `status`.
    pub fn holding(self, name: &str, dry_run: bool, status: Value) -> Self {
        let spec = json!({"targetRef": {"name": "idm"}, "source": {"local": {}}, "dryRun": dry_run});
        self.state.lock().unwrap().add(json!({"metadata": {"name": name}, "spec": spec, "status": status}));
        self
    }

    pub fn with(self, plural: &'static str, object: Value) -> Self {
        self.state.lock().unwrap().others.push((plural, object));
        self
    }

    pub fn forbidding(self, plural: &'static str) -> Self {
        self.state.lock().unwrap().forbidden = Some(plural);
        self
    }

    pub fn reads_of(&self, ending: &str) -> usize {
        self.state.lock().unwrap().read.iter().filter(|path| path.ends_with(ending)).count()
    }

    pub fn created_specs(&self) -> Vec<Value> {
        self.state.lock().unwrap().created.iter().map(|restore| restore["spec"].clone()).collect()
    }

    pub fn deleted(&self) -> Vec<String> {
        self.state.lock().unwrap().deleted.clone()
    }
}

impl State {
    fn add(&mut self, mut restore: Value) -> Value {
        let number = self.created.len();
        let metadata = &mut restore["metadata"];
        if let Some(prefix) = metadata["generateName"].as_str() {
            metadata["name"] = format!("{prefix}{number}").into();
        }
        metadata["namespace"] = "idp".into();
        metadata["uid"] = number.to_string().into();
        metadata["resourceVersion"] = "1".into();
        self.created.push(restore.clone());
        restore
    }

    fn named(&self, name: Option<&str>) -> Vec<Value> {
        self.created.iter().filter(|it| name.is_none_or(|name| it["metadata"]["name"] == name)).cloned().collect()
    }

    fn others(&mut self, path: &str) -> (u16, Vec<Value>) {
        self.read.push(path.to_owned());
        let mut parts = path.split_once("/idp/").unwrap().1.split('/');
        let (plural, name) = (parts.next(), parts.next());
        if plural == self.forbidden {
            return refusal(403, "this user cannot get that");
        }
        let mut objects = self.others.iter().filter(|(its, _)| Some(*its) == plural).map(|(_, object)| object.clone());
        match name.map(|name| objects.find(|object| object["metadata"]["name"] == name)) {
            None => (200, vec![json!({"metadata": {}, "items": Vec::from_iter(objects)})]),
            Some(Some(object)) => (200, vec![object]),
            Some(None) => refusal(404, "not found"),
        }
    }

    /// A watch's events, or the one answer to anything else.
    fn answer(&mut self, method: &str, url: &url::Url, body: &[u8]) -> Vec<Value> {
        let query = |key: &str| url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned());
        let selected = query("fieldSelector").map(|selector| selector.replace("metadata.name=", ""));
        match (method, url.path().strip_prefix(PATH).unwrap().strip_prefix('/')) {
            ("POST", None) => vec![self.add(serde_json::from_slice(body).unwrap())],
            ("GET", None) if query("watch").is_some() => {
                let mut restore = self.named(selected.as_deref()).remove(0);
                if self.deleted.iter().any(|name| restore["metadata"]["name"] == *name) {
                    return vec![json!({"type": "DELETED", "object": restore})];
                }
                let statuses = (self.script)(&restore["spec"]);
                let event = |status| {
                    restore["status"] = status;
                    json!({"type": "MODIFIED", "object": restore})
                };
                statuses.into_iter().map(event).collect()
            }
            ("GET", None) => {
                vec![json!({"metadata": {"resourceVersion": "1"}, "items": self.named(selected.as_deref())})]
            }
            ("DELETE", Some(name)) => {
                let named = self.named(Some(name));
                self.deleted.extend(named.iter().map(|_| name.into()));
                named
            }
            ("PATCH", Some(name)) => {
                let patch: Value = serde_json::from_slice(body).unwrap();
                let restore = self.created.iter_mut().find(|it| it["metadata"]["name"] == name).unwrap();
                restore["spec"].as_object_mut().unwrap().extend(patch["spec"].as_object().unwrap().clone());
                vec![restore.clone()]
            }
            (_, name) => self.named(name),
        }
    }
}

fn refusal(code: u16, message: &str) -> (u16, Vec<Value>) {
    let reason = if code == 404 { "NotFound" } else { "Forbidden" };
    (code, vec![json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})])
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split(' ');
    let (method, url) = (words.next()?, format!("http://localhost{}", words.next()?).parse::<url::Url>().ok()?);

    let mut state = state.lock().unwrap();
    let (code, answers) = match state.refusal {
        Some((code, message)) => refusal(code, message),
        None if !url.path().starts_with(PATH) => state.others(url.path()),
        None => match state.answer(method, &url, &body) {
            answers if answers.is_empty() && url.path() != PATH => refusal(404, "not found"),
            answers => (200, answers),
        },
    };
    drop(state);
    let lines: String = answers.iter().map(|answer| format!("{answer}\n")).collect();
    write!(stream, "HTTP/1.1 {code} -\r\nconnection: close\r\n\r\n{lines}").ok()?;
    if url.query()?.contains("watch=true") {
        // A watch stays open until the client leaves.
        reader.read_to_end(&mut body).ok()?;
    }
    Some(())
}

/// The status of a restore that has been through `phases`, two seconds each, with `more` on top.
pub fn through(phases: &[&str], more: Value) -> Value {
    let mut status = more;
    status["phase"] = json!(phases.last());
    for (place, phase) in phases.iter().enumerate() {
        status["phaseTimestamps"][phase] = format!("2026-03-01T10:00:{:02}Z", place * 2).into();
    }
    status
}
