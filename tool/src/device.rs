//! One GPU, as the program's threads see it.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use aqlprofile::Agent;
use aqlprofile_hsa::{Gpu, Signal};

use crate::lane::Lane;
use crate::lease::Lease;
use crate::probe::Probes;
use crate::scheduler::{Message, Scheduler};
use crate::session::Context;
use crate::{Error, lock, threads};

pub struct Device {
    pub gpu: Gpu,
    pub context: Arc<Context>,
    pub probes: Probes,
    pub lease: Lease,
    /// Zero when the scheduler has a message.
    pub wake: Signal,
    agent: OnceLock<Agent>,
    messages: Sender<Message>,
    scheduler: Mutex<Option<JoinHandle<()>>>,
    last_progress: Mutex<Instant>,
}

impl Device {
    pub fn start(gpu: Gpu, context: Arc<Context>) -> Result<Arc<Self>, Error> {
        threads::identify_runtime_thread(gpu.runtime())?;
        let (messages, inbox) = mpsc::channel();
        let device = Arc::new(Self {
            wake: Signal::new(gpu.runtime(), 1)?,
            gpu,
            context,
            probes: Probes::default(),
            lease: Lease::default(),
            agent: OnceLock::new(),
            messages,
            scheduler: Mutex::new(None),
            last_progress: Mutex::new(Instant::now()),
        });
        // Our own thread, not the runtime's signal thread: the program's callbacks run on that
        // one, and may wait for a kernel that is waiting for us.
        let scheduler = Scheduler::new(device.clone(), inbox);
        let thread = threads::spawn("aqlprofile", || scheduler.run());
        *lock(&device.scheduler) = Some(thread.map_err(Error::Thread)?);
        Ok(device)
    }

    pub fn agent(&self) -> Result<&Agent, Error> {
        match self.agent.get() {
            Some(agent) => Ok(agent),
            None => Ok(self.gpu.agent().map(|agent| self.agent.get_or_init(|| agent))?),
        }
    }

    pub fn add(&self, lane: Arc<Lane>) {
        self.send(Message::Add(lane));
    }

    pub fn remove(&self, lane: u64) {
        self.send(Message::Remove(lane));
    }

    pub fn stop(&self) {
        let Some(scheduler) = lock(&self.scheduler).take() else { return };
        self.send(Message::Stop);
        // A profiler may call `exit` from the scheduler's own thread.
        if scheduler.thread().id() != thread::current().id() {
            let _ = scheduler.join();
        }
    }

    fn send(&self, message: Message) {
        if self.messages.send(message).is_ok() {
            self.wake.store(0);
        }
    }

    pub fn note_progress(&self) {
        *lock(&self.last_progress) = Instant::now();
    }

    pub fn stalled_for(&self) -> Duration {
        lock(&self.last_progress).elapsed()
    }
}
