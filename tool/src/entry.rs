//! What the runtime calls: the library's exports, and the hooks in its table.

use std::ffi::{c_char, c_void};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};

use aqlprofile_hsa::sys;

use crate::profiler::Guarded;
use crate::recording::Recorder;
use crate::session::{QueueRequest, Session};
use crate::table::{Hooks, QueueCallback, Root};
use crate::{Error, Profiler, lock};

static FACTORY: OnceLock<fn() -> Box<dyn Profiler>> = OnceLock::new();
static SESSION: Mutex<Option<Arc<Session>>> = Mutex::new(None);
/// A forked child inherits the session, but not its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// For [`profiler!`](crate::profiler).
pub fn register(factory: fn() -> Box<dyn Profiler>) {
    let _ = FACTORY.set(factory);
}

/// Lets the runtime find the tool when it is preloaded or linked. Tracers come first, at 50.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 100;

/// # Safety
/// Only the runtime calls this, with its table.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *const Root, _: u64, _: u64, _: *const *const c_char) -> bool {
    stay_loaded();
    let profiler = catch_unwind(|| match FACTORY.get() {
        Some(factory) => Some(factory()),
        None => Recorder::from_environment(),
    });
    let Ok(Some(profiler)) = profiler else { return false };
    let profiler = Guarded(profiler.into());
    // SAFETY: the runtime's table.
    let session = profiler.call(|_| unsafe { Session::new(table, profiler.clone()) });
    let Some(Ok(session)) = session.map(|made| made.inspect_err(|error| profiler.problem(error)))
    else {
        return false;
    };
    let session = Arc::new(session);
    OWNER.store(std::process::id(), Ordering::Relaxed);
    *lock(&SESSION) = Some(session.clone());
    let hooks = Hooks { queue_create, queue_destroy, executable_freeze, executable_destroy };
    // SAFETY: we are inside `OnLoad`.
    unsafe { session.table.install(hooks) };
    // Most programs never shut the runtime down.
    static AT_EXIT: Once = Once::new();
    // SAFETY: this library stays loaded.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    profiler.call(|profiler| profiler.started(&session.runtime));
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    let Some(session) = session() else { return };
    session.profiler.call(|_| session.finish());
    session.profiler.call(|_| session.close());
    // SAFETY: we are inside `OnUnload`.
    unsafe { session.table.install(session.table.original) };
    *lock(&SESSION) = None;
}

/// ROCr 5 closes a tool that declines, and then calls into it and closes it again.
fn stay_loaded() {
    // SAFETY: `dladdr` names this library, which is loaded, so opening it runs nothing.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

extern "C" fn at_exit() {
    if OWNER.load(Ordering::Relaxed) == std::process::id()
        && let Some(session) = session()
    {
        session.profiler.call(|_| session.finish());
    }
}

fn session() -> Option<Arc<Session>> {
    lock(&SESSION).clone()
}

fn with_session(hook: impl FnOnce(&Session) -> u32) -> u32 {
    session().map_or(sys::HSA_STATUS_ERROR_NOT_INITIALIZED, |session| hook(&session))
}

unsafe extern "C" fn queue_create(
    agent: sys::hsa_agent_t,
    size: u32,
    kind: u32,
    callback: QueueCallback,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    queue: *mut *mut sys::hsa_queue_t,
) -> u32 {
    let request = QueueRequest {
        agent: agent.handle,
        kind,
        // SAFETY: the program's own arguments, to a function with the contract that it expects.
        create: &|create| unsafe {
            create(agent, size, kind, callback, data, private_bytes, group_bytes, queue)
        },
        queue,
    };
    with_session(|session| {
        // SAFETY: `create` fills `queue` when it succeeds.
        let reason = match session.profiler.call(|_| unsafe { session.intercept(&request) }) {
            Some(Ok(())) => return sys::HSA_STATUS_SUCCESS,
            refusal => refusal.and_then(Result::err),
        };
        // A bad request fails here too, and then the runtime's own answer is all there is to say.
        let status = (request.create)(session.table.original.queue_create);
        if let (Some(reason), sys::HSA_STATUS_SUCCESS) = (reason, status) {
            session.profiler.problem(&Error::Interception(reason.into()));
        }
        status
    })
}

unsafe extern "C" fn queue_destroy(queue: *mut sys::hsa_queue_t) -> u32 {
    with_session(|session| {
        let lane = session.profiler.call(|_| session.release(queue)).flatten();
        // SAFETY: the program's own call.
        let status = unsafe { (session.table.original.queue_destroy)(queue) };
        // Only now has the GPU let go of our signals and buffers.
        session.profiler.call(|_| lane.map(|lane| lane.retire()));
        status
    })
}

unsafe extern "C" fn executable_freeze(
    executable: sys::hsa_executable_t,
    options: *const c_char,
) -> u32 {
    with_session(|session| {
        // SAFETY: the program's own call.
        let status = unsafe { (session.table.original.executable_freeze)(executable, options) };
        if status == sys::HSA_STATUS_SUCCESS {
            // SAFETY: it has just been frozen.
            session.profiler.call(|_| unsafe { session.frozen(executable.handle) });
        }
        status
    })
}

unsafe extern "C" fn executable_destroy(executable: sys::hsa_executable_t) -> u32 {
    with_session(|session| {
        session.profiler.call(|_| session.destroying(executable.handle));
        // SAFETY: the program's own call.
        unsafe { (session.table.original.executable_destroy)(executable) }
    })
}
