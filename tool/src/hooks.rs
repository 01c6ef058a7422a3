//! What the program calls in place of the runtime's own functions.

use std::ffi::{c_char, c_int, c_void};

use aqlprofile_hsa::sys;

use crate::entry::{is_forked_child, session};
use crate::session::{QueueRequest, Session};
use crate::table::{Hooks, QueueCallback};
use crate::{Error, completion};

pub const HOOKS: Hooks = Hooks {
    queue_create,
    queue_destroy,
    signal_destroy,
    set_timing,
    executable_freeze,
    executable_destroy,
};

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

unsafe extern "C" fn signal_destroy(signal: sys::hsa_signal_t) -> u32 {
    with_session(|session| {
        if !is_forked_child() {
            completion::wait_for_all();
        }
        // SAFETY: the program's own call.
        unsafe { (session.table.original.signal_destroy)(signal) }
    })
}

/// Keeps a queue's timestamps on. Without them a kernel would get the times of the one before it.
unsafe extern "C" fn set_timing(queue: *mut sys::hsa_queue_t, _: c_int) -> u32 {
    // SAFETY: the program's own queue.
    with_session(|session| unsafe { (session.table.original.set_timing)(queue, 1) })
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
