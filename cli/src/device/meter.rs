//! Counting a device for a length of time.

use std::time::{Duration, Instant};

use anyhow::Result;
use aqlprofile::{Layout, Results, Sample};
use aqlprofile_hsa::{DeviceCounting, Gpu};

use super::interrupts::Interrupts;
use crate::commands::collect::Collection;

/// A 32-bit counter of cycles wraps in under two seconds, and a difference survives only one wrap.
const LONGEST_UNREAD: Duration = Duration::from_millis(500);

/// Counters that are running.
struct Running {
    counting: DeviceCounting,
    /// The last read, unless there has been none since the start.
    last: Option<Results>,
    /// When the last window was due to end, which keeps a series from drifting.
    due: Instant,
}

pub struct Meter<'a> {
    gpu: &'a Gpu,
    // Declared before the interrupts, so that the counters stop before one can end the process.
    running: Option<Running>,
    interrupts: Interrupts,
}

impl<'a> Meter<'a> {
    pub fn new(gpu: &'a Gpu, interrupts: Interrupts) -> Self {
        Self { gpu, running: None, interrupts }
    }

    /// Counts each pass for `window`, and returns false if an interrupt cut that short.
    ///
    /// A single pass is left running, so that nothing is missed between one window and the next.
    pub fn measure(&mut self, collection: &mut Collection, window: Duration) -> Result<bool> {
        let layouts = collection.layouts().to_vec();
        let passes = layouts.len();
        if passes == 0 {
            // Only constants were asked for.
            return Ok(self.interrupts.sleep_until(Instant::now() + window));
        }
        for (pass, layout) in layouts.into_iter().enumerate() {
            let running = match &mut self.running {
                Some(running) => running,
                idle => idle.insert(Running::start(self.gpu, layout)?),
            };
            let (samples, completed) = running.count(window, &self.interrupts)?;
            collection.load(pass, samples)?;
            if passes > 1 {
                self.stop()?;
            }
            if !completed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn stop(&mut self) -> Result<()> {
        Ok(self.running.take().map_or(Ok(()), |running| running.counting.stop())?)
    }
}

impl Running {
    fn start(gpu: &Gpu, layout: Layout) -> Result<Self> {
        Ok(Self { counting: DeviceCounting::start(gpu, layout)?, last: None, due: Instant::now() })
    }

    /// The counts from the last window's end to this one's, and whether it was reached.
    fn count(&mut self, window: Duration, interrupts: &Interrupts) -> Result<(Vec<Sample>, bool)> {
        // After a stall, such as a slow reader of the output, start afresh rather than catch up.
        let now = Instant::now();
        self.due = if self.due + window > now { self.due } else { now } + window;
        let mut totals: Vec<Sample> = Vec::new();
        loop {
            let next_read = self.due.min(Instant::now() + LONGEST_UNREAD);
            let undisturbed = interrupts.sleep_until(next_read);
            let step = self.read()?;
            if totals.is_empty() {
                totals.extend(step.samples());
            } else {
                for (total, sample) in totals.iter_mut().zip(step.samples()) {
                    total.value = total.value.saturating_add(sample.value);
                }
            }
            if !undisturbed || next_read == self.due {
                return Ok((totals, undisturbed));
            }
        }
    }

    /// The counts since the last read.
    fn read(&mut self) -> Result<Results> {
        let now = self.counting.read()?;
        Ok(match self.last.replace(now.clone()) {
            Some(last) => now.since(&last)?,
            None => now,
        })
    }
}
