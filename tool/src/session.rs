//! The tool's state from `OnLoad` to `OnUnload`.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use aqlprofile_hsa::{Executable, Packet, Runtime, Status, sys};

use crate::device::Device;
use crate::lane::Lane;
use crate::objects::Objects;
use crate::profiler::Guarded;
use crate::table::{PacketWriter, QueueCreate, Root, Table};
use crate::{Error, Options, lock};

/// What all GPUs and queues share.
pub struct Context {
    pub profiler: Guarded,
    pub options: Options,
    pub objects: Objects,
    pub dispatches: AtomicU64,
    /// Once set, every packet passes untouched.
    pub finished: AtomicBool,
}

pub struct Session {
    pub table: Table,
    pub runtime: Runtime,
    pub profiler: Guarded,
    context: Arc<Context>,
    /// By agent, made when the program first uses one.
    devices: Mutex<HashMap<u64, Arc<Device>>>,
    /// By the address of the program's queue.
    lanes: Mutex<HashMap<usize, Arc<Lane>>>,
    queues: AtomicU64,
}

/// The program's call to `hsa_queue_create`.
pub struct QueueRequest<'a> {
    pub agent: u64,
    pub kind: u32,
    /// Makes the call with the given function.
    pub create: &'a dyn Fn(QueueCreate) -> u32,
    pub queue: *mut *mut sys::hsa_queue_t,
}

impl Session {
    /// # Safety
    /// `root` is what the runtime passed to `OnLoad`.
    pub unsafe fn new(root: *const Root, profiler: Guarded) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let table = unsafe { Table::read(root) }?;
        // SAFETY: the runtime runs until `OnUnload`, where `close` frees or forgets what we hold.
        // No tool has a reason to replace `intercept_register`, so it is the runtime's own code.
        let runtime = unsafe { Runtime::attach(table.intercept_register as *const c_void) }?;
        let context = Arc::new(Context {
            options: profiler.0.options(),
            profiler: profiler.clone(),
            objects: Objects::default(),
            dispatches: AtomicU64::new(0),
            finished: AtomicBool::new(false),
        });
        let (devices, lanes, queues) = Default::default();
        Ok(Self { table, runtime, profiler, context, devices, lanes, queues })
    }

    /// Makes a queue whose packets come to us first.
    ///
    /// # Safety
    /// `request.create` sets `request.queue` whenever it succeeds.
    pub unsafe fn intercept(&self, request: &QueueRequest) -> Result<(), Error> {
        let gpu = self.runtime.gpu(request.agent)?;
        self.profiler.call(|profiler| profiler.queue_created(&gpu));
        if request.kind == sys::HSA_QUEUE_TYPE_COOPERATIVE {
            return Err(Error::CooperativeQueue);
        }
        // SAFETY: the caller's promise.
        unsafe { self.attach(self.device(gpu)?, request) }
    }

    fn device(&self, gpu: aqlprofile_hsa::Gpu) -> Result<Arc<Device>, Error> {
        let mut devices = lock(&self.devices);
        if let Some(device) = devices.get(&gpu.handle()) {
            return Ok(device.clone());
        }
        let device = Device::start(gpu, self.context.clone())?;
        devices.insert(device.gpu.handle(), device.clone());
        Ok(device)
    }

    unsafe fn attach(&self, device: Arc<Device>, request: &QueueRequest) -> Result<(), Error> {
        let status = (request.create)(self.table.intercept_create);
        Status::check("hsa_amd_queue_intercept_create", status)?;
        // SAFETY: the queue has just been made, and the program does not have it yet.
        let (queue, slots) = unsafe { (*request.queue, (**request.queue).size) };
        let id = self.queues.fetch_add(1, Ordering::Relaxed) + 1;
        let capacity = self.table.loses_overflow.then_some(u64::from(slots));
        let registered = Lane::new(id, device, capacity).and_then(|lane| {
            // SAFETY: `lanes` keeps the lane until the queue has been destroyed.
            unsafe {
                let functions = self.runtime.functions();
                let status = functions.hsa_amd_profiling_set_profiler_enabled(queue, 1);
                Status::check("hsa_amd_profiling_set_profiler_enabled", status)?;
                let data = Arc::as_ptr(&lane).cast_mut().cast();
                let status = (self.table.intercept_register)(queue, on_packets, data);
                Status::check("hsa_amd_queue_intercept_register", status)?;
            }
            lane.device.add(lane.clone());
            lock(&self.lanes).insert(queue as usize, lane);
            Ok(())
        });
        // SAFETY: nobody else knows of the queue.
        registered.inspect_err(|_| _ = unsafe { (self.table.original.queue_destroy)(queue) })
    }

    /// The lane of a queue that is about to be destroyed, once its kernels have been reported.
    pub fn release(&self, queue: *mut sys::hsa_queue_t) -> Option<Arc<Lane>> {
        let lane = lock(&self.lanes).remove(&(queue as usize))?;
        lane.drain();
        Some(lane)
    }

    /// # Safety
    /// `handle` is a frozen executable.
    pub unsafe fn frozen(&self, handle: u64) {
        // SAFETY: the caller's promise; the program has not been told yet, so it cannot destroy it.
        let executable = unsafe { Executable::borrow(&self.runtime, handle) };
        match self.context.objects.add(handle, &executable) {
            Ok(objects) => {
                for object in objects {
                    self.profiler.call(|profiler| profiler.code_object_loaded(&object));
                }
            }
            Err(error) => self.profiler.problem(&error),
        }
    }

    pub fn destroying(&self, handle: u64) {
        for object in self.context.objects.remove(handle) {
            self.profiler.call(|profiler| profiler.code_object_unloading(&object));
        }
    }

    /// Reports the kernels that are still running, if they end soon, and then measures no more.
    pub fn finish(&self) {
        if self.context.finished.swap(true, Ordering::SeqCst) {
            return;
        }
        let lanes: Vec<_> = lock(&self.lanes).values().cloned().collect();
        // Exit handlers that run after ours may still wait for a kernel that we hold back.
        if lanes.iter().filter(|lane| !lane.drain()).count() == 0 {
            self.stop_devices();
        } else {
            self.profiler.problem(&Error::Unfinished);
        }
        self.profiler.call(|profiler| profiler.finish());
    }

    /// Lets go of the runtime, which is about to free everything.
    pub fn close(&self) {
        self.stop_devices();
        lock(&self.devices).clear();
        // Queues that the program never destroyed still point at their lanes.
        lock(&self.lanes).drain().for_each(|(_, lane)| std::mem::forget(lane));
    }

    fn stop_devices(&self) {
        let devices: Vec<_> = lock(&self.devices).values().cloned().collect();
        devices.iter().for_each(|device| device.stop());
    }
}

unsafe extern "C" fn on_packets(
    packets: *const c_void,
    count: u64,
    _index: u64,
    lane: *mut c_void,
    writer: PacketWriter,
) {
    // SAFETY: the runtime passes whole packets, and the lane that was registered with the queue.
    let (packets, lane) = unsafe {
        (
            std::slice::from_raw_parts(packets.cast::<Packet>(), count as usize),
            &*lane.cast::<Lane>(),
        )
    };
    let mut batch = Vec::with_capacity(16);
    for &packet in packets {
        lane.rewrite(packet, &mut batch);
    }
    // SAFETY: valid packets. ROCr 5 crashes if the writer is called twice, hence one batch.
    unsafe { writer(batch.as_ptr().cast(), batch.len() as u64) };
}
