//! Lengths of time on the command line, and sleeping through them.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Parses `250ms`, `2s`, `1.5m` or `1h`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let seconds_per_unit = match &text[number.len()..] {
        "ms" => 1e-3,
        "s" | "" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => f64::NAN,
    };
    let seconds = number.trim().parse().unwrap_or(f64::NAN) * seconds_per_unit;
    match Duration::try_from_secs_f64(seconds) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        _ if seconds > 0.0 => Err("the limit is a year".into()),
        _ => Err("expected a time such as 250ms, 2s, 1.5m or 1h".into()),
    }
}

/// Like [`parse_duration`], for a time in which to count.
pub fn parse_window(text: &str) -> Result<Duration, String> {
    let window = parse_duration(text)?;
    if window < Duration::from_millis(1) { Err("the shortest is 1ms".into()) } else { Ok(window) }
}

/// Holds back the signals that ask us to end, in this thread and those that it starts, so that the
/// counters can be stopped first.
pub struct Interrupts {
    held: libc::sigset_t,
    mask_before: libc::sigset_t,
}

impl Interrupts {
    pub fn hold() -> Self {
        let (mut held, mut mask_before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: every pointer is to a local, for which zeros are valid.
        unsafe {
            libc::sigemptyset(held.as_mut_ptr());
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, null(), &mut action);
                // As under `nohup`.
                if action.sa_sigaction != libc::SIG_IGN {
                    libc::sigaddset(held.as_mut_ptr(), signal);
                }
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, held.as_ptr(), mask_before.as_mut_ptr());
            Self { held: held.assume_init(), mask_before: mask_before.assume_init() }
        }
    }

    /// Sleeps until `deadline`, and returns false if one of the signals came first.
    pub fn sleep_until(&self, deadline: Instant) -> bool {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let timeout =
                libc::timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() };
            // SAFETY: the set and the time-out are valid, and the details are optional.
            if unsafe { libc::sigtimedwait(&self.held, null_mut(), &timeout) } > 0 {
                return false;
            }
            if Instant::now() >= deadline {
                return true;
            }
        }
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask_before, null_mut()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_with_or_without_a_unit() {
        for (text, millis) in
            [("250ms", 250), ("2", 2000), ("0.5s", 500), ("1.5 m", 90_000), ("0", 0)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "s", "-1s", "1d", "nan", "inf", "1e30h", "1é"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert!(parse_window("0").is_err());
    }
}
