use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const CORE: [&str; 5] = [
    "auto",
    "sync-per-message",
    "sync-per-batch",
    "async",
    "async-with-sync-on-close",
];

/// A working folder, with its own TMPDIR so that stray files show.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_commitbench"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path());
        command.env("TMPDIR", self.path("tmp")).stdin(Stdio::null());
        command
    }

    pub fn call(&self, line: &str) -> Said {
        Said::from(self.command(line).output().unwrap())
    }

    pub fn results(&self) -> Results {
        Results(serde_json::from_str(&self.read("out/results.json")).unwrap())
    }

    pub fn saved_trials(&self) -> usize {
        let text = std::fs::read_to_string(self.path("out/results.json")).unwrap_or_default();
        serde_json::from_str(&text).map_or(0, |json| Results(json).trials().len())
    }

    /// Every process started from here, found by the TMPDIR that it inherited.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let tmp = self.path("tmp").into_os_string();
        let ours = |process: procfs::process::Process| {
            let environment = process.environ().ok()?;
            let its_own = environment.get(std::ffi::OsStr::new("TMPDIR"))?;
            (*its_own == tmp).then_some((process.pid, process.cmdline().ok()?.join(" ")))
        };
        let all = procfs::process::all_processes().unwrap();
        all.flatten().filter_map(ours).collect()
    }

    pub fn workers(&self) -> Vec<i32> {
        let workers = self
            .processes()
            .into_iter()
            .filter(|(_, args)| args.contains("commitbench worker"));
        workers.map(|(pid, _)| pid).collect()
    }

    pub fn await_nothing_left(&self) {
        wait_for("every process to end", || self.processes().is_empty());
        assert_eq!(files_in(&self.path("tmp")), Vec::<PathBuf>::new());
    }
}

pub fn files_in(dir: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Said {
    #[track_caller]
    pub fn expect(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(words),
            "wanted {code} and {words:?}: {:?}\n{}\n{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }
}

pub struct Results(pub Value);

impl Results {
    pub fn trials(&self) -> &[Value] {
        self.0["trials"].as_array().unwrap()
    }

    pub fn trial(&self, strategy: &str) -> &Value {
        self.trials()
            .iter()
            .find(|trial| trial["strategy"] == strategy)
            .unwrap()
    }

    /// One figure, such as `/commits/failed`, from the strategy's first trial.
    #[track_caller]
    pub fn figure(&self, strategy: &str, pointer: &str) -> f64 {
        let trial = self.trial(strategy);
        trial
            .pointer(pointer)
            .and_then(Value::as_f64)
            .unwrap_or_else(|| panic!("no {pointer} in {trial}"))
    }

    /// Duplicates and losses.
    #[track_caller]
    pub fn harm(&self, strategy: &str) -> (u64, u64) {
        (
            self.figure(strategy, "/duplicates") as u64,
            self.figure(strategy, "/lost") as u64,
        )
    }
}

/// Runs with these flags, expecting success and nothing left behind.
#[track_caller]
pub fn run(flags: &str) -> Results {
    let sandbox = Sandbox::new();
    sandbox
        .call(&format!("run --out out --seed 1 {flags}"))
        .expect(0, "");
    sandbox.await_nothing_left();
    sandbox.results()
}

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn signal(pid: i32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), signal).unwrap();
}

pub fn python() -> String {
    std::env::var("COMMITBENCH_PYTHON")
        .expect("COMMITBENCH_PYTHON must name a Python that has confluent-kafka and psycopg")
}
