//! Running a program that might hang.

use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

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
