//! The release archive, packed around the binary under test.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Said, Sandbox, files_in};

#[test]
#[ignore = "needs a JDK, Maven and jq"]
fn the_archive_runs_kafka_and_the_java_client_with_nothing_else() {
    let sandbox = Sandbox::new();
    let call = |command: &mut Command| {
        Said::from(command.current_dir(sandbox.path("")).output().unwrap()).expect(0, "")
    };
    let mut package = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package"));
    let archive = call(
        package
            .arg("dist")
            .env("COMMITBENCH", env!("CARGO_BIN_EXE_commitbench")),
    );
    for folder in ["opt", "home", "bin"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
    }
    call(Command::new("tar").args(["xf", archive.stdout.trim(), "-C", "opt"]));
    let [top] = &files_in(&sandbox.path("opt"))[..] else {
        panic!("the archive has no single top folder");
    };
    symlink(top.join("bin/commitbench"), sandbox.path("bin/commitbench")).unwrap();
    let listing = || call(Command::new("find").args(["opt", "-printf", "%p %T@\n"])).stdout;
    let before = listing();

    let flags = "run --out out --broker local --client java --strategy sync-per-batch --scenario crash \
                 --partitions 1 --num-records 300 --fault-at 134";
    call(
        Command::new(sandbox.path("bin/commitbench"))
            .args(flags.split_whitespace())
            .env_clear()
            .envs(
                [("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")]
                    .map(|(name, folder)| (name, sandbox.path(folder))),
            ),
    );
    assert_eq!(sandbox.results().harm("sync-per-batch"), (34, 0));
    assert!(files_in(&sandbox.path("home")).is_empty() && listing() == before);

    let licences =
        |name: &str| std::fs::read_to_string(top.join("share/licences").join(name)).unwrap();
    assert!(
        licences("crates.txt").contains("rdkafka-sys")
            && licences("jars.txt").contains("scala-library")
    );
    assert!(licences("java-runtime/java.base/ASSEMBLY_EXCEPTION").contains("OPENJDK"));
}
