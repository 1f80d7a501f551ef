//! Java and its jars. The release archive brings both. Otherwise Java is the user's, and Maven
//! fetches the jars into the user's cache, once.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::process::Process;
use super::scratch::Scratch;
use super::{interrupt, machine, say};

const LEAST_JAVA: u32 = 17;
const INSTALL_JAVA: &str =
    "Install a JDK, version 17 or later (apt install default-jdk-headless), or set JAVA_HOME.";
const INSTALL_MAVEN: &str = "Install Maven (apt install maven). For a broker, KAFKA_HOME can name an unpacked Apache Kafka 4.x instead.";
const COPY_DEPENDENCIES: &str =
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
const FETCH_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What `scripts/package` put beside the binary: a runtime, and a cache that is already filled.
fn bundled(name: &str) -> Option<PathBuf> {
    let binary = std::env::current_exe().ok()?;
    let path = binary
        .parent()?
        .with_file_name("lib/commitbench")
        .join(name);
    path.exists().then_some(path)
}

/// The path of a JDK program such as `java`, once it is known to run and to be new enough.
pub fn tool(name: &str) -> Result<PathBuf> {
    // Before JAVA_HOME, which may be an older Java that the user's own service needs.
    if let Some(program) = bundled(&format!("java/bin/{name}")) {
        return Ok(program);
    }
    let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let program = home.map_or_else(
        || name.into(),
        |home| Path::new(&home).join("bin").join(name),
    );
    let output = Command::new(&program)
        .arg("-version")
        .output()
        .ok()
        .filter(|output| output.status.success());
    let output = output.with_context(|| {
        format!(
            "this needs Java, and `{}` does not run. {INSTALL_JAVA}",
            program.display()
        )
    })?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let line = text
        .lines()
        .find(|line| line.contains("version \"") || line.starts_with("javac "));
    let major = line.and_then(|line| {
        line.split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse::<u32>().ok())
    });
    ensure!(
        major.is_none_or(|major| major >= LEAST_JAVA),
        "{} is too old. {INSTALL_JAVA}",
        line.unwrap_or_default()
    );
    Ok(program)
}

fn cache() -> Result<PathBuf> {
    let set = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let base = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    let dir = std::path::absolute(
        base.context("set HOME or XDG_CACHE_HOME, so that jars can be kept")?
            .join("commitbench"),
    )?;
    fs::create_dir_all(&dir).with_context(|| {
        format!(
            "cannot make {}; set XDG_CACHE_HOME to a folder that you can write to",
            dir.display()
        )
    })?;
    Ok(dir)
}

/// The cache's folder `name`. If it is missing, `build` gets a scratch folder in which to make
/// it, as `out`. It appears whole or not at all.
pub fn cached(name: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if let Some(dir) = bundled(name) {
        return Ok(dir);
    }
    let cache = cache()?;
    let dir = cache.join(name);
    if dir.exists() {
        return Ok(dir);
    }
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    let turn = interrupt::retry(FETCH_TIMEOUT, || match lock.try_lock() {
        Ok(()) => Ok(Some(())),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(error) => Err(error.into()),
    })?;
    turn.with_context(|| format!("another run is still fetching {name}"))?;
    if !dir.exists() {
        let scratch = Scratch::within(&cache)?;
        build(scratch.path())?;
        fs::rename(scratch.path().join("out"), &dir)?;
    }
    Ok(dir)
}

/// A folder of the jars of `artifacts` (group, name, version) and of all that they need.
pub fn jars(name: &str, artifacts: &[(&str, &str, &str)]) -> Result<PathBuf> {
    cached(name, |dir| {
        let found = Command::new("mvn")
            .arg("--version")
            .output()
            .is_ok_and(|output| output.status.success());
        ensure!(
            found,
            "fetching {name} needs Maven, and `mvn` does not run. {INSTALL_MAVEN}"
        );
        say(format_args!(
            "Fetching {name} with Maven. This happens once."
        ));
        let dependencies = artifacts.iter().map(|(group, artifact, version)| {
            format!("<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version></dependency>")
        });
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>commitbench</groupId><artifactId>jars</artifactId>\
             <version>1</version><dependencies>{}</dependencies></project>",
            dependencies.collect::<String>()
        );
        // It stays with the jars, as the record of what they are.
        let dir = dir.join("out");
        fs::create_dir(&dir)?;
        fs::write(dir.join("pom.xml"), pom)?;
        let mut maven = Command::new("mvn");
        maven.current_dir(&dir).args([
            "--batch-mode",
            "--quiet",
            COPY_DEPENDENCIES,
            "-DoutputDirectory=.",
            "-DincludeScope=runtime",
        ]);
        Process::spawn(&mut maven, b"", &dir.with_file_name("log"))?
            .succeed(FETCH_TIMEOUT)
            .with_context(|| {
                format!("Maven could not fetch {name}; check the version and your network")
            })
    })
}

/// For every JVM that a run starts.
pub fn common_options() -> Vec<&'static str> {
    // On a small machine the optimising compiler would compete with the trials for minutes.
    let quick_compiler = (machine::cores() <= 4).then_some("-XX:TieredStopAtLevel=1");
    // The first two keep a killed JVM from leaving files in /tmp.
    [
        "-XX:-UsePerfData",
        "-Djava.io.tmpdir=.",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]
    .into_iter()
    .chain(quick_compiler)
    .collect()
}
