//! PC sampling for `aqlprofile run`. Like [`recording`](crate::recording), whose format version
//! covers it, this is private to one release.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use aqlprofile_hsa::pc_sampling::{self, Config, Profile, Request, Sampler};
use aqlprofile_hsa::{Gpu, Runtime};
use serde::{Deserialize, Serialize};

use crate::recording::check_size;
use crate::{LoadedObject, demangle, lock, threads};

/// Of a process's [`Summary`].
pub const EXTENSION: &str = "samples";

/// A crash loses the samples of this long at most.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// A [`Request`], as it is written down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub method: Option<String>,
    pub interval: Option<u64>,
}

/// All that one process has sampled so far. Each save replaces the last, so it does not grow with time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub process: String,
    /// Those on which it loaded code.
    pub gpus: Vec<GpuSummary>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GpuSummary {
    pub index: usize,
    pub name: String,
    /// How it was sampled, in words. `None` if it could not be.
    pub config: Option<String>,
    pub problem: Option<String>,
    pub lost: u64,
    pub invalid: u64,
    pub sites: Vec<(Site, u64)>,
}

/// A [`pc_sampling::Site`], with its function demangled.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub function: Option<String>,
    pub code_object: Option<String>,
    pub offset: u64,
    pub address: u64,
    pub activity: Option<String>,
}

impl Summary {
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// Renames into place, so that a crash leaves the previous one whole.
    fn write(&self, path: &Path) -> io::Result<()> {
        let draft = path.with_extension("draft");
        let bytes = serde_json::to_vec(self)?;
        check_size(bytes.len() as u64)?;
        fs::write(&draft, bytes)?;
        fs::rename(draft, path)
    }
}

/// Samples every GPU of this process.
pub(crate) struct Sampling {
    shared: Arc<Shared>,
    /// Dropping the sender ends the thread.
    saver: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

struct Shared {
    path: PathBuf,
    devices: Vec<Device>,
}

struct Device {
    gpu: Gpu,
    is_used: AtomicBool,
    /// The runtime's thread takes this lock to deliver, so it is never held across a flush.
    profile: Arc<Mutex<Profile>>,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    config: Option<Config>,
    sampler: Option<Sampler>,
    /// The first.
    problem: Option<String>,
}

impl Sampling {
    /// Starts on all GPUs at once, before the program has memory that [`Sampler::start`] could harm.
    /// The summary goes beside the process's file of `records`.
    pub fn start(runtime: &Runtime, settings: &Settings, records: &Path) -> io::Result<Self> {
        let method = settings.method.as_deref().map(str::parse).transpose();
        let request = Request::new(method.map_err(io::Error::other)?, settings.interval);
        let gpus = runtime.gpus().map_err(io::Error::other)?;
        let devices = gpus.into_iter().map(|gpu| Device::start(gpu, request)).collect();
        let shared = Arc::new(Shared { path: records.with_extension(EXTENSION), devices });

        let (keep_going, ended) = mpsc::channel();
        let saved = shared.clone();
        let thread = threads::spawn("aqlprofile-pcs", move || {
            while ended.recv_timeout(SAVE_EVERY) == Err(RecvTimeoutError::Timeout) {
                saved.used_devices().for_each(Device::flush);
                // The last save reports a failure that lasts.
                let _ = saved.save();
            }
        })?;
        Ok(Self { shared, saver: Mutex::new(Some((keep_going, thread))) })
    }

    pub fn loaded(&self, object: &LoadedObject) {
        if let Some(device) = self.device_of(object) {
            device.is_used.store(true, Ordering::Relaxed);
            let kernels = object.kernels.iter().map(|loaded| &loaded.kernel);
            lock(&device.profile).load(&object.code, kernels);
        }
    }

    pub fn unloading(&self, object: &LoadedObject) {
        if let Some(device) = self.device_of(object) {
            device.flush();
            lock(&device.profile).unload(&object.code);
        }
    }

    pub fn finish(&self) -> io::Result<()> {
        if let Some((keep_going, thread)) = lock(&self.saver).take() {
            drop(keep_going);
            let _ = thread.join();
        }
        self.shared.devices.iter().for_each(Device::stop);
        self.shared.save()
    }

    fn device_of(&self, object: &LoadedObject) -> Option<&Device> {
        self.shared.devices.iter().find(|device| device.gpu.handle() == object.code.gpu)
    }
}

impl Shared {
    fn used_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| device.is_used.load(Ordering::Relaxed))
    }

    fn save(&self) -> io::Result<()> {
        let process = threads::process_name();
        let gpus = self.used_devices().map(Device::summary).collect();
        Summary { process, gpus }.write(&self.path)
    }
}

impl Device {
    fn start(gpu: Gpu, request: Request) -> Self {
        let profile = Arc::<Mutex<Profile>>::default();
        let receiver = profile.clone();
        let mut session = Session::default();
        let started = pc_sampling::resolve(&gpu, request).and_then(|config| {
            let sampler = Sampler::start(&gpu, config, move |batch| lock(&receiver).add(batch))?;
            (session.config, session.sampler) = (Some(config), Some(sampler));
            Ok(())
        });
        session.note(Some(started));
        Self { gpu, is_used: AtomicBool::new(false), profile, session: Mutex::new(session) }
    }

    fn flush(&self) {
        let mut session = lock(&self.session);
        let flushed = session.sampler.as_ref().map(Sampler::flush);
        session.note(flushed);
    }

    fn stop(&self) {
        let mut session = lock(&self.session);
        let stopped = session.sampler.take().map(Sampler::stop);
        session.note(stopped);
    }

    fn summary(&self) -> GpuSummary {
        let session = lock(&self.session);
        let mut profile = lock(&self.profile);
        let sites: Vec<_> = profile.sites().map(|(site, count)| (site.clone(), count)).collect();
        let (lost, invalid) = (profile.lost(), profile.invalid());
        // Demangling is slow, and delivery must not wait for it.
        drop(profile);
        GpuSummary {
            index: self.gpu.index(),
            name: self.gpu.name().into(),
            config: session.config.map(|config| config.to_string()),
            problem: session.problem.clone(),
            lost,
            invalid,
            sites: sites.chunk_by(|a, b| a.0.function == b.0.function).flat_map(named).collect(),
        }
    }
}

/// The sites of one function, with its name.
fn named(sites: &[(pc_sampling::Site, u64)]) -> impl Iterator<Item = (Site, u64)> {
    let function = sites[0].0.function.as_deref().map(demangle);
    sites.iter().map(move |(site, count)| {
        let named = Site {
            function: function.clone(),
            code_object: site.code_object.as_deref().map(Into::into),
            offset: site.offset,
            address: site.address,
            activity: site.activity.map(|activity| activity.to_string()),
        };
        (named, *count)
    })
}

impl Session {
    fn note(&mut self, outcome: Option<Result<(), pc_sampling::Error>>) {
        if let Some(Err(error)) = outcome {
            self.problem.get_or_insert_with(|| error.to_string());
        }
    }
}
