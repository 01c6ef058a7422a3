//! Which kernels may run on a GPU at once.
//!
//! A kernel asks for its turn only when everything before it in its own queue has ended. Turns in
//! the order of submission would deadlock a program whose queues wait for each other.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// May run beside other shared kernels.
    Shared,
    /// Counters and traces see the whole GPU, so nothing else may run.
    Exclusive,
}

struct Running {
    queue: u64,
    access: Access,
    since: Instant,
    disturbed: bool,
}

/// First come, first served. A queue has one kernel here at most.
pub struct Turns {
    patience: Duration,
    waiting: VecDeque<(u64, Access)>,
    running: Vec<Running>,
}

impl Turns {
    pub fn new(patience: Duration) -> Self {
        Self { patience, waiting: VecDeque::new(), running: Vec::new() }
    }

    pub fn ask(&mut self, queue: u64, access: Access) {
        self.waiting.push_back((queue, access));
    }

    /// The next queue whose kernel may start now.
    pub fn grant(&mut self, now: Instant) -> Option<u64> {
        let &(queue, access) = self.waiting.front()?;
        let conflicts = |other: &Running| [access, other.access].contains(&Access::Exclusive);
        // One that has outlasted our patience may be waiting for this very kernel.
        let holds_it_back =
            |other: &Running| conflicts(other) && now.duration_since(other.since) < self.patience;
        if self.running.iter().any(holds_it_back) {
            return None;
        }
        let disturbed = access == Access::Exclusive && !self.running.is_empty();
        for other in &mut self.running {
            other.disturbed |= other.access == Access::Exclusive;
        }
        self.waiting.pop_front();
        self.running.push(Running { queue, access, since: now, disturbed });
        Some(queue)
    }

    pub fn is_running(&self, queue: u64) -> bool {
        self.running.iter().any(|running| running.queue == queue)
    }

    /// Whether a kernel is running that has not yet outlasted our patience.
    pub fn expects_progress(&self, now: Instant) -> bool {
        self.running.iter().any(|running| now.duration_since(running.since) < self.patience)
    }

    /// Ends or withdraws a queue's turn. True if it should have had the GPU to itself and did not.
    pub fn leave(&mut self, queue: u64) -> bool {
        self.waiting.retain(|&(waiting, _)| waiting != queue);
        let ended = self.running.extract_if(.., |running| running.queue == queue).next();
        ended.is_some_and(|running| running.disturbed)
    }
}

#[cfg(test)]
mod tests {
    use super::Access::{Exclusive, Shared};
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(5);

    fn asked(accesses: &[Access]) -> Turns {
        let mut turns = Turns::new(PATIENCE);
        (0..).zip(accesses).for_each(|(queue, &access)| turns.ask(queue, access));
        turns
    }

    fn granted(turns: &mut Turns, now: Instant) -> Vec<u64> {
        std::iter::from_fn(|| turns.grant(now)).collect()
    }

    #[test]
    fn shared_kernels_run_together_and_do_not_overtake() {
        let (mut turns, now) = (asked(&[Shared, Shared, Exclusive, Shared]), Instant::now());
        assert_eq!(granted(&mut turns, now), [0, 1]);
        assert!(!turns.leave(0));
        assert!(granted(&mut turns, now).is_empty());
        assert!(!turns.leave(1));
        assert_eq!(granted(&mut turns, now), [2]);
        assert!(!turns.leave(2));
        assert_eq!(granted(&mut turns, now), [3]);
    }

    #[test]
    fn kernels_that_wait_for_each_other_both_run_and_are_not_trusted() {
        let (mut turns, now) = (asked(&[Exclusive, Exclusive, Exclusive]), Instant::now());
        assert_eq!(granted(&mut turns, now), [0]);
        assert!(turns.expects_progress(now) && !turns.expects_progress(now + PATIENCE));
        assert_eq!(granted(&mut turns, now + PATIENCE), [1]);
        assert!(turns.leave(0) && turns.leave(1));
        assert_eq!(granted(&mut turns, now + PATIENCE), [2]);
        assert!(!turns.leave(2));
    }

    #[test]
    fn an_overlap_does_not_spoil_a_mere_timing() {
        let (mut turns, now) = (asked(&[Shared, Exclusive]), Instant::now());
        assert_eq!(granted(&mut turns, now), [0]);
        assert_eq!(granted(&mut turns, now + PATIENCE), [1]);
        assert!(!turns.leave(0) && turns.leave(1));
    }

    #[test]
    fn a_destroyed_queue_gives_up_its_place() {
        let (mut turns, now) = (asked(&[Exclusive, Exclusive, Exclusive]), Instant::now());
        assert_eq!(granted(&mut turns, now), [0]);
        turns.leave(1);
        turns.leave(0);
        assert_eq!(granted(&mut turns, now), [2]);
    }
}
