//! C programs that drive the library as AMD's profilers do, against software GPUs.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{assert_example_output, built, source, standalone_cc, succeed};

/// One for each way of building packets.
const GPUS: [&str; 5] = ["mi210", "mi300x", "rx6900xt", "rx7900xtx", "rx9070xt"];
const READ_IN_STOP: &[(&str, &str)] = &[("AQLPROFILE_READ_API", "0")];
/// `env` runs a program as it is.
const DIRECTLY: &[&str] = &["env"];
const VALGRIND: &[&str] = &["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"];

fn run(runner: &[&str], file: &str, environment: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (program, mut cc) = (folder.path().join("program"), standalone_cc());
    cc.arg(source(file)).arg("-o").arg(&program);
    for (name, soname) in [
        ("hsa_amd_aqlprofile64", "libhsa-amd-aqlprofile64.so.1"),
        ("aqlprofile_test_gpu", "libhsa-runtime64.so.1"),
    ] {
        symlink(built(name), folder.path().join(soname)).unwrap();
        cc.arg(folder.path().join(soname));
    }
    succeed(&mut cc);

    let mut command = Command::new(runner[0]);
    command.args(&runner[1..]).arg(program).args(GPUS).env_remove("AQLPROFILE_READ_API");
    succeed(command.env("LD_LIBRARY_PATH", folder.path()).envs(environment.iter().copied()))
}

/// The programs check their own results, and print each GPU that they are done with.
fn passes(runner: &[&str], name: &str, environment: &[(&str, &str)]) {
    let output = run(runner, &format!("tests/programs/{name}.c"), environment);
    assert!(output.lines().eq(GPUS), "{output}");
}

#[test]
fn the_older_rocprofiler_counts_and_traces() {
    passes(DIRECTLY, "older_rocprofiler", &[]);
}

#[test]
fn the_older_rocprofiler_counts_without_a_read_packet() {
    passes(DIRECTLY, "older_rocprofiler", READ_IN_STOP);
}

#[test]
fn the_sdk_counts() {
    passes(DIRECTLY, "sdk_counters", &[]);
}

#[test]
fn compact_and_corrected_packets_count_the_same() {
    let environment = [("AQLPROFILE_COMPACT", "1"), ("AQLPROFILE_CORRECTED", "1")];
    passes(DIRECTLY, "sdk_counters", &environment);
    passes(DIRECTLY, "older_rocprofiler", &environment);
}

#[test]
fn the_sdk_traces() {
    passes(DIRECTLY, "sdk_trace", &[]);
}

#[test]
fn the_example_lists_every_engine() {
    assert_example_output(&run(DIRECTLY, "examples/count_waves.c", &[]));
}

#[test]
#[ignore = "needs valgrind"]
fn the_older_rocprofiler_is_clean_under_valgrind() {
    passes(VALGRIND, "older_rocprofiler", &[]);
    passes(VALGRIND, "older_rocprofiler", READ_IN_STOP);
}

#[test]
#[ignore = "needs valgrind"]
fn the_sdk_is_clean_under_valgrind() {
    passes(VALGRIND, "sdk_counters", &[]);
    passes(VALGRIND, "sdk_trace", &[]);
}
