//! Real child processes that run a closure.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, thread};

/// A forked process. Dropping it kills it with `SIGKILL` and waits until it is gone.
pub struct Child(libc::pid_t);

impl Child {
    pub fn run(body: impl FnOnce()) -> Self {
        // SAFETY: the child only allocates, which the C library allows after a fork, and makes
        // system calls. It never returns into the test harness.
        unsafe {
            let pid = libc::fork();
            assert!(pid >= 0, "{}", io::Error::last_os_error());
            if pid == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
            }
            Self(pid)
        }
    }

    /// Returns once the child has what `take` returns, which it keeps until it is killed.
    pub fn holding<T>(take: impl FnOnce() -> T) -> Self {
        let (mut reader, mut writer) = io::pipe().unwrap();
        let child = Self::run(|| {
            let held = catch_unwind(AssertUnwindSafe(take));
            writer.write_all(&[held.is_ok().into()]).unwrap();
            loop {
                thread::park();
            }
        });
        let mut succeeded = [0];
        reader.read_exact(&mut succeeded).unwrap();
        assert_eq!(succeeded, [1], "the child panicked");
        child
    }

    pub fn pid(&self) -> u32 {
        self.0 as u32
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: the id is that of our own child, which has not been waited for.
        unsafe {
            libc::kill(self.0, libc::SIGKILL);
            libc::waitpid(self.0, ptr::null_mut(), 0);
        }
    }
}
