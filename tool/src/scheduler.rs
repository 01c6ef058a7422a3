//! The thread that gives a GPU's kernels their turns, and reports them when they end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use aqlprofile_hsa::Signal;

use crate::device::Device;
use crate::lane::Lane;
use crate::turns::Turns;

/// How long the GPU is quiet before its lease goes back and overdue turns are looked at.
const IDLE: Duration = Duration::from_millis(100);

pub enum Message {
    Add(Arc<Lane>),
    Remove(u64),
    Stop,
}

pub struct Scheduler {
    device: Arc<Device>,
    inbox: Receiver<Message>,
    lanes: Vec<Arc<Lane>>,
    turns: Turns,
}

impl Scheduler {
    pub fn new(device: Arc<Device>, inbox: Receiver<Message>) -> Self {
        let turns = Turns::new(device.context.options.patience);
        Self { device, inbox, lanes: Vec::new(), turns }
    }

    pub fn run(mut self) {
        while self.read_messages() {
            for lane in self.lanes.iter().filter(|lane| lane.take_arrival()) {
                if self.turns.is_running(lane.id) {
                    lane.complete(self.turns.leave(lane.id));
                } else if let Some(access) = lane.next_access() {
                    self.turns.ask(lane.id, access);
                }
            }
            let now = Instant::now();
            while let Some(id) = self.turns.grant(now) {
                self.lanes.iter().filter(|lane| lane.id == id).for_each(|lane| lane.open_gate());
            }
            // A long kernel is worth waiting for, except when the program is trying to end.
            let ending = self.device.context.finished.load(Ordering::Relaxed);
            if self.turns.expects_progress(now) && !ending {
                self.device.note_progress();
            }
            let arrivals = self.lanes.iter().map(|lane| &lane.arrival);
            let signals: Vec<&Signal> = arrivals.chain([&self.device.wake]).collect();
            if !Signal::wait_any_below(&signals, 1, IDLE) {
                self.device.lease.release_if_unused();
            }
        }
        self.device.lease.release_if_unused();
    }

    /// False when it is time to stop.
    fn read_messages(&mut self) -> bool {
        if self.device.wake.load() == 0 {
            self.device.wake.store(1);
        }
        for message in self.inbox.try_iter() {
            match message {
                Message::Add(lane) => self.lanes.push(lane),
                Message::Remove(id) => {
                    self.turns.leave(id);
                    self.lanes.extract_if(.., |lane| lane.id == id).for_each(|lane| lane.abandon());
                }
                Message::Stop => return false,
            }
        }
        true
    }
}
