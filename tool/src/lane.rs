//! One of the program's queues, and the packets that we put around its kernels.
//!
//! Each kernel sits between two checkpoints. At a checkpoint the queue lowers `arrival` and then
//! waits at `gate` until the scheduler opens it:
//!
//! ```text
//! checkpoint   start   kernel   read   stop   checkpoint
//! (may I?)                                    (I am done)
//! ```
//!
//! The scheduler reports the kernel before it completes the program's signal and opens the second
//! gate. So whatever the program has seen end is already recorded, even if it then crashes, and one
//! result buffer serves all kernels.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use aqlprofile::pm4::aql::KernelDispatch;
use aqlprofile_hsa::{Commands, Packet, Signal};
use aqlprofile_kfd::lease::GpuLease;

use crate::device::Device;
use crate::probe::Probe;
use crate::threads::Submitter;
use crate::turns::Access;
use crate::{Choice, Dispatch, Error, completion, lock};

/// With no progress for this long, a queue is taken to be waiting for the program itself.
const STALL: Duration = Duration::from_secs(2);
/// Slots for the runtime's own retry packet, and for ours that have not quite been retired.
const SPARE_SLOTS: u64 = 4;

pub struct Lane {
    pub id: u64,
    pub device: Arc<Device>,
    /// Rests at 1. A checkpoint lowers it.
    pub arrival: Signal,
    /// Open at 0. The barrier that passes it lowers it to -1, which shuts it again.
    gate: Signal,
    /// Stands in for the program's completion signal, and receives the kernel's times.
    timer: Signal,
    /// The size of the real queue, where we must not let it fill.
    capacity: Option<u64>,
    /// The commands that enable counting, which are sent with the first probe.
    enable: OnceLock<Commands>,
    submitter: Submitter,
    flight: Mutex<Flight>,
    retired: Condvar,
}

#[derive(Default)]
struct Flight {
    kernels: VecDeque<Arc<Pending>>,
    /// Packets written to the real queue, and how many of those are known to have left it.
    written: u64,
    consumed: u64,
    /// When the oldest of `kernels` became the oldest.
    since: Option<Instant>,
}

struct Pending {
    dispatch: Dispatch,
    probe: Probe,
    /// `Flight::written` after its last packet.
    end: u64,
    _lease: Option<Arc<GpuLease>>,
}

impl Lane {
    pub fn new(id: u64, device: Arc<Device>, capacity: Option<u64>) -> Result<Arc<Self>, Error> {
        let runtime = device.gpu.runtime();
        Ok(Arc::new(Self {
            id,
            arrival: Signal::new(runtime, 1)?,
            gate: Signal::new(runtime, -1)?,
            timer: Signal::new(runtime, 1)?,
            device,
            capacity,
            enable: OnceLock::new(),
            submitter: Submitter::default(),
            flight: Mutex::default(),
            retired: Condvar::new(),
        }))
    }

    /// Appends what should run in place of `packet`. The runtime makes one call at a time.
    pub fn rewrite(&self, packet: Packet, batch: &mut Vec<Packet>) {
        let context = &self.device.context;
        let kernel = packet.as_dispatch().filter(|_| !context.finished.load(Ordering::SeqCst));
        let wrapped = kernel.and_then(|fields| context.profiler.call(|_| self.measure(fields))?);
        match wrapped {
            Some(packets) => batch.extend(packets),
            None => {
                lock(&self.flight).written += 1;
                batch.push(packet);
            }
        }
    }

    /// The packets for what the profiler chooses. A kernel that cannot be measured still takes its
    /// turn, or it would add to another queue's counts.
    fn measure(&self, kernel: KernelDispatch) -> Option<Vec<Packet>> {
        let profiler = &self.device.context.profiler;
        let dispatch = self.describe(kernel);
        let choice = profiler.call(|profiler| profiler.choose(&dispatch)).unwrap_or(Choice::Skip);
        let wanted = !matches!(choice, Choice::Skip);
        let error = match self.wrap(&dispatch, choice) {
            Ok(packets) => return packets,
            Err(error) => error,
        };
        if wanted {
            profiler.call(|profiler| profiler.missed(&dispatch, &error));
        }
        match error {
            Error::QueueFull => None,
            _ => self.wrap(&dispatch, Choice::Skip).ok()?,
        }
    }

    fn describe(&self, packet: KernelDispatch) -> Dispatch {
        let Device { gpu, context, .. } = &*self.device;
        let (kernel, iteration) = context.objects.launch(gpu.handle(), packet.kernel_object);
        let id = context.dispatches.fetch_add(1, Ordering::Relaxed) + 1;
        let thread = self.submitter.thread();
        Dispatch { id, iteration, queue: self.id, thread, gpu: gpu.clone(), kernel, packet }
    }

    fn wrap(&self, dispatch: &Dispatch, choice: Choice) -> Result<Option<Vec<Packet>>, Error> {
        let device = &self.device;
        let Some(probe) = Probe::prepare(device, choice)? else { return Ok(None) };
        let (mut lease, mut enable) = (None, None);
        if probe.access() == Access::Exclusive {
            lease = device.lease.hold(device.gpu.pci(), &device.context)?;
            if self.enable.get().is_none() {
                enable = Some(Commands::enable_counting(&device.gpu, device.agent()?)?);
            }
        }
        let mut packets = Vec::from(self.checkpoint());
        packets.extend(enable.as_ref().map(Commands::packet));
        let kernel = Packet::from(dispatch.packet).with_completion(self.timer.handle());
        probe.surround(kernel, &mut packets);
        packets.extend(self.checkpoint());

        let count = packets.len() as u64;
        let fits = |flight: &Flight| {
            let needed = flight.written - flight.consumed + count + SPARE_SLOTS;
            flight.kernels.is_empty() || self.capacity.is_none_or(|slots| needed <= slots)
        };
        let mut flight = self.wait_until(fits).ok_or(Error::QueueFull)?;
        // Either `finish` sees this kernel when it drains the lane, or we see that it has begun.
        if device.context.finished.load(Ordering::SeqCst) {
            return Ok(None);
        }
        if let Some(commands) = enable {
            let _ = self.enable.set(commands);
        }
        if flight.kernels.is_empty() {
            device.note_progress();
            flight.since = Some(Instant::now());
        }
        flight.written += count;
        let (dispatch, end) = (dispatch.clone(), flight.written);
        flight.kernels.push_back(Arc::new(Pending { dispatch, probe, end, _lease: lease }));
        Ok(Some(packets))
    }

    fn checkpoint(&self) -> [Packet; 2] {
        let gate = self.gate.handle();
        [
            Packet::barrier().fenced().with_completion(self.arrival.handle()),
            Packet::barrier_on(gate).with_completion(gate),
        ]
    }

    /// Waits for as long as the GPU is getting on with its work. `None` if it stalls, or if only
    /// other queues have moved for longer than our patience: they may be waiting for this thread.
    fn wait_until(&self, done: impl Fn(&Flight) -> bool) -> Option<MutexGuard<'_, Flight>> {
        let mut flight = lock(&self.flight);
        while !done(&flight) {
            let patience = self.device.context.options.patience.saturating_add(STALL);
            let left = patience.checked_sub(flight.since?.elapsed())?;
            let left = left.min(STALL.checked_sub(self.device.stalled_for())?);
            (flight, _) =
                self.retired.wait_timeout(flight, left).unwrap_or_else(PoisonError::into_inner);
        }
        Some(flight)
    }

    /// Waits for the kernels in flight. False if some did not end.
    pub fn drain(&self) -> bool {
        self.wait_until(|flight| flight.kernels.is_empty()).is_some()
    }

    /// The queue has been destroyed.
    pub fn retire(&self) {
        self.device.remove(self.id);
    }
}

/// The scheduler's side.
impl Lane {
    /// Whether the queue has reached a checkpoint since the last call.
    pub fn take_arrival(&self) -> bool {
        let arrived = self.arrival.load() < 1;
        if arrived {
            self.arrival.store(1);
        }
        arrived
    }

    pub fn next_access(&self) -> Option<Access> {
        lock(&self.flight).kernels.front().map(|pending| pending.probe.access())
    }

    pub fn open_gate(&self) {
        self.gate.store(0);
    }

    /// Reports the kernel that has ended, and only then lets the program know.
    pub fn complete(&self, disturbed: bool) {
        let Some(pending) = lock(&self.flight).kernels.front().cloned() else { return };
        let Device { gpu, context, .. } = &*self.device;
        context.profiler.call(|profiler| {
            let reported = if disturbed {
                Err(Error::Overlapped(context.options.patience))
            } else {
                let time = self.timer.dispatch_time(gpu).map_err(Error::from);
                time.and_then(|time| pending.probe.report(profiler, &pending.dispatch, time))
            };
            reported.unwrap_or_else(|error| profiler.missed(&pending.dispatch, &error));
        });
        let signal = pending.dispatch.packet.completion_signal;
        if signal != 0 {
            // SAFETY: the program keeps its signal alive until the kernel has completed it.
            unsafe { completion::complete(gpu.runtime(), signal, &self.timer) };
        }
        self.timer.store(1);
        self.open_gate();
        self.device.note_progress();
        let mut flight = lock(&self.flight);
        flight.kernels.pop_front();
        (flight.consumed, flight.since) = (pending.end, Some(Instant::now()));
        self.retired.notify_all();
    }

    /// Reports the kernels that the destroyed queue never finished.
    pub fn abandon(&self) {
        let kernels = std::mem::take(&mut lock(&self.flight).kernels);
        for pending in kernels.iter().filter(|pending| !matches!(pending.probe, Probe::Skip)) {
            let profiler = &self.device.context.profiler;
            profiler.call(|profiler| profiler.missed(&pending.dispatch, &Error::Abandoned));
        }
    }
}
