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
use std::time::Duration;

use aqlprofile::pm4::aql::KernelDispatch;
use aqlprofile_hsa::{Commands, Packet, Signal, sys};
use aqlprofile_kfd::lease::GpuLease;

use crate::device::Device;
use crate::probe::Probe;
use crate::threads::Submitter;
use crate::turns::Access;
use crate::{Choice, Dispatch, Error, lock};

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
        let wrapped = packet.as_dispatch().and_then(|fields| {
            if context.finished.load(Ordering::SeqCst) {
                return None;
            }
            context.profiler.call(|profiler| {
                let dispatch = self.describe(fields);
                let choice = profiler.choose(&dispatch);
                let wanted = !matches!(choice, Choice::Skip);
                self.wrap(packet, &dispatch, choice).unwrap_or_else(|error| {
                    wanted.then(|| profiler.missed(&dispatch, &error));
                    None
                })
            })?
        });
        match wrapped {
            Some(packets) => batch.extend(packets),
            None => {
                lock(&self.flight).written += 1;
                batch.push(packet);
            }
        }
    }

    fn describe(&self, packet: KernelDispatch) -> Dispatch {
        let Device { gpu, context, .. } = &*self.device;
        let (kernel, iteration) = context.objects.launch(gpu.handle(), packet.kernel_object);
        let id = context.dispatches.fetch_add(1, Ordering::Relaxed) + 1;
        let thread = self.submitter.thread();
        Dispatch { id, iteration, queue: self.id, thread, gpu: gpu.clone(), kernel, packet }
    }

    fn wrap(
        &self,
        kernel: Packet,
        dispatch: &Dispatch,
        choice: Choice,
    ) -> Result<Option<Vec<Packet>>, Error> {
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
        probe.surround(kernel.with_completion(self.timer.handle()), &mut packets);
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

    /// Waits for as long as the GPU is getting on with its work. `None` if it stalls.
    fn wait_until(&self, done: impl Fn(&Flight) -> bool) -> Option<MutexGuard<'_, Flight>> {
        let mut flight = lock(&self.flight);
        while !done(&flight) {
            let left = STALL.checked_sub(self.device.stalled_for())?;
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
        let completion = pending.dispatch.packet.completion_signal;
        if completion != 0 {
            // SAFETY: the program keeps its signal alive until the kernel has completed it.
            unsafe { self.complete_signal(completion) };
        }
        self.timer.store(1);
        self.open_gate();
        self.device.note_progress();
        let mut flight = lock(&self.flight);
        flight.kernels.pop_front();
        flight.consumed = pending.end;
        self.retired.notify_all();
    }

    /// Does to the program's signal what the GPU would have done, so that the program's own timing
    /// of the kernel still works.
    ///
    /// # Safety
    /// `handle` is a live signal.
    unsafe fn complete_signal(&self, handle: u64) {
        let ours = self.timer.handle() as *const sys::amd_signal_t;
        let theirs = handle as *mut sys::amd_signal_t;
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, which is how the GPU
        // finds it. Nobody reads the times before the subtraction has published them.
        unsafe {
            (&raw mut (*theirs).start_ts)
                .write_volatile((&raw const (*ours).start_ts).read_volatile());
            (&raw mut (*theirs).end_ts).write_volatile((&raw const (*ours).end_ts).read_volatile());
            let functions = self.device.gpu.runtime().functions();
            functions.hsa_signal_subtract_screlease(sys::hsa_signal_t { handle }, 1);
        }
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
