//! Running a program that might hang.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::artifact::CHILD_VARIABLE;

const HANG: Duration = Duration::from_secs(300);

/// Runs `command` to its end, and captures what it prints.
///
/// # Panics
///
/// If it cannot start, or hangs. It is killed then, with the processes that it started.
pub fn run(command: &mut Command) -> Output {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let group = child.id() as libc::pid_t;
    let (finished, wait) = mpsc::channel();
    std::thread::spawn(move || finished.send(child.wait_with_output()));
    match wait.recv_timeout(HANG) {
        Ok(output) => output.expect("the output can be read"),
        Err(_) => {
            // SAFETY: `kill` has no preconditions, and the group was made for this child.
            unsafe { libc::kill(-group, libc::SIGKILL) };
            panic!("{command:?} hung: {:?}", wait.recv_timeout(Duration::from_secs(5)));
        }
    }
}

/// Like [`run`], but insists on success, and returns the standard output.
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = run(command);
    let [stdout, stderr] =
        [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(status.success(), "{command:?} ended with {status}\n{stdout}\n{stderr}");
    stdout
}

/// Runs `body` in another process, by having `command` run the calling test again.
///
/// A test may do so several times, under a different `key` each time.
pub fn rerun(key: &str, command: impl FnOnce(PathBuf) -> Command, body: impl FnOnce()) {
    match std::env::var(CHILD_VARIABLE) {
        Ok(wanted) if wanted == key => body(),
        Ok(_) => {}
        Err(_) => {
            let thread = std::thread::current();
            let test = thread.name().expect("a test's thread has its name");
            let mut child = command(std::env::current_exe().expect("the test has a path"));
            child.args(["--exact", test, "--include-ignored", "--nocapture"]);
            let output = succeed(child.env(CHILD_VARIABLE, key));
            assert!(output.contains(" 1 passed"), "{test} did not run again:\n{output}");
        }
    }
}
