//! The stop stream.

use aqlprofile_pm4::EventWrite;

use super::Needs;
use super::encoder::Encoder;

use crate::stream::Sink;

impl Encoder<'_> {
    #[inline]
    pub fn stop(&self, out: &mut impl Sink) {
        self.broadcast(out);
        if self.needs(Needs::DIE) {
            self.stop_dies(out);
        }
        self.chip_command(out, &self.control.stop);
        if let Some(release_clock) = &self.control.release_clock {
            out.put(*release_clock);
        }
        out.put(EventWrite::WAIT_IDLE.dwords());
    }

    /// One write stops a whole instance. AMD's stream has it twice for every counter.
    fn stop_dies(&self, out: &mut impl Sink) {
        let once = self.on_dies().filter(|(counter, ..)| !self.compact || counter.slot == 0);
        for _ in 0..if self.compact { 1 } else { 2 } {
            for (.., bank) in once.clone() {
                self.on_first_xcc(out, |out| bank.control.write(out, 0));
            }
        }
    }
}
