//! Passing our signals on to the program.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering};

const ENDINGS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// Batch systems ask for a checkpoint with these. What comes of one is the program's to decide.
const NOTICES: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

static CHILD: AtomicI32 = AtomicI32::new(0);
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// While it lives, a signal that would end us ends the program instead, and we go on to write out
/// what was gathered.
pub struct SignalRelay(Vec<(c_int, libc::sigaction)>);

extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    if ENDINGS.contains(&signal) {
        RECEIVED.store(signal, Ordering::SeqCst);
    }
    let child = CHILD.load(Ordering::SeqCst);
    // SAFETY: the kernel passes a valid `info`, and `kill` may be called from a handler.
    unsafe {
        // A key press reaches the whole foreground group by itself.
        let from_keyboard = signal != libc::SIGHUP && (*info).si_code > 0;
        if child != 0 && !from_keyboard {
            libc::kill(child, signal);
        }
    }
}

impl SignalRelay {
    pub fn install() -> Self {
        // SAFETY: a zeroed `sigaction` is valid, and the handler only uses atomics and `kill`.
        let replaced = ENDINGS.into_iter().chain(NOTICES).filter_map(|signal| unsafe {
            let (mut before, mut action): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut before);
            // Under `nohup`, the program must inherit that the signal is ignored.
            (before.sa_sigaction != libc::SIG_IGN).then(|| {
                action.sa_sigaction = relay as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
                (signal, before)
            })
        });
        Self(replaced.collect())
    }

    pub fn relay_to(&self, child: u32) {
        CHILD.store(child as i32, Ordering::SeqCst);
        if let Some(early) = self.received() {
            // SAFETY: our own child, which has not been waited for.
            unsafe { libc::kill(child as i32, early) };
        }
    }

    pub fn received(&self) -> Option<c_int> {
        Some(RECEIVED.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
    }
}

impl Drop for SignalRelay {
    fn drop(&mut self) {
        CHILD.store(0, Ordering::SeqCst);
        for (signal, before) in &self.0 {
            // SAFETY: this puts back what `install` found.
            unsafe { libc::sigaction(*signal, before, std::ptr::null_mut()) };
        }
    }
}
