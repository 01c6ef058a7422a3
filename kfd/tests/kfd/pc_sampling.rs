//! The PC-sampling ioctl, against a fake driver.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use aqlprofile_kfd::pc_sampling::{Capability, Driver, Error, Method, Request, Unit};
use libc::{EALREADY, EBUSY, EEXIST, EINTR, EINVAL, EIO, ENOMEM, ENOSPC, ENOTTY, EOPNOTSUPP};

use crate::fake_driver::{Call, FakeDriver, GET_VERSION, put};
use crate::tree::{FIRST, MI210, MI300X, Model, RX9070XT, Tree};

const QUERY: u32 = 0;
const CREATE: u32 = 1;
const DESTROY: u32 = 2;
const START: u32 = 3;
const STOP: u32 = 4;

/// Method, unit, shortest and longest interval, flags.
type Offer = (u32, u32, u64, u64, u64);
const HOST_TRAP: Offer = (1, 0, 1, u64::MAX, 0);
const STOCHASTIC: Offer = (2, 1, 1 << 8, 1 << 31, 1);

struct State {
    kfd_minor: u32,
    interface: u32,
    offers: Vec<Offer>,
    trace_id: u32,
    /// Errors that the next calls of an operation meet.
    failures: VecDeque<(u32, i32)>,
    /// Every operation other than a query.
    log: Vec<u32>,
    created_with: Vec<u8>,
}

impl State {
    fn answer(&mut self, mut call: Call<'_>) -> Result<(), i32> {
        if call.request == GET_VERSION {
            call.set(0, 1);
            call.set(4, self.kfd_minor);
            return Ok(());
        }
        assert_eq!((call.request, call.get(16)), (0xC020_4B85, 1001));
        let (room, operation) = (call.get(8) as usize, call.get(12));
        assert_eq!(call.pointee.len(), 40 * room);
        call.set(28, self.interface);
        self.log.extend(Some(operation).filter(|&operation| operation != QUERY));
        if let Some(&(_, errno)) = self.failures.front().filter(|failure| failure.0 == operation) {
            self.failures.pop_front();
            call.set(8, 77);
            return Err(errno);
        }
        match operation {
            QUERY => {
                call.set(8, self.offers.len() as u32);
                assert_eq!(call.get(24), u32::from(room > 0), "asks for everything");
                if (1..self.offers.len()).contains(&room) {
                    return Err(ENOSPC);
                }
                for (info, offer) in call.pointee.chunks_mut(40).zip(&self.offers) {
                    put(info, 32, offer.0.to_ne_bytes());
                    put(info, 36, offer.1.to_ne_bytes());
                    put(info, 8, offer.2.to_ne_bytes());
                    put(info, 16, offer.3.to_ne_bytes());
                    put(info, 24, offer.4.to_ne_bytes());
                }
            }
            CREATE => {
                self.created_with = call.pointee.to_vec();
                call.set(20, self.trace_id);
            }
            _ => assert_eq!(call.get(20), self.trace_id),
        }
        Ok(())
    }
}

fn open(
    model: Model,
    adjust: impl FnOnce(&mut State),
) -> (Result<Driver, Error>, Arc<Mutex<State>>) {
    let mut state = State {
        kfd_minor: 16,
        interface: 0x1_0005,
        offers: vec![HOST_TRAP, STOCHASTIC],
        trace_id: 7,
        failures: VecDeque::new(),
        log: Vec::new(),
        created_with: Vec::new(),
    };
    adjust(&mut state);
    let state = Arc::new(Mutex::new(state));
    let (tree, shared) = (Tree::with(&[(model, FIRST)]), state.clone());
    let system =
        tree.system().with_calls(FakeDriver::new(move |call| shared.lock().unwrap().answer(call)));
    (system.pc_sampling(&system.gpus().unwrap()[0]), state)
}

fn whole_session(driver: Result<Driver, Error>) -> Result<(), Error> {
    let driver = driver?;
    let mut session = driver.create(driver.resolve(Request::default())?)?;
    session.start()?;
    session.stop()?;
    session.destroy()
}

#[test]
fn every_errno_has_its_own_error() {
    let rows = [
        (QUERY, ENOSPC, "BufferTooSmall"),
        (QUERY, EOPNOTSUPP, "Unsupported"),
        (QUERY, EBUSY, "Busy(Query)"),
        (QUERY, EINVAL, "InvalidParameter(Query)"),
        (QUERY, ENOTTY, "NoIoctl"),
        (QUERY, ENOMEM, "Other(Query"),
        (CREATE, ENOMEM, "NoMemory"),
        (CREATE, EBUSY, "Busy(Create)"),
        (CREATE, EEXIST, "Conflict"),
        (CREATE, EOPNOTSUPP, "Unsupported"),
        (CREATE, EINVAL, "InvalidParameter(Create)"),
        (CREATE, EIO, "Other(Create"),
        (DESTROY, EINVAL, "InvalidParameter(Destroy)"),
        (DESTROY, EBUSY, "Other(Destroy"),
        (START, ENOMEM, "OutOfResources"),
        (START, EBUSY, "Busy(Start)"),
        (START, EALREADY, "AlreadyStarted"),
        (START, EINVAL, "InvalidParameter(Start)"),
        (START, EIO, "Other(Start"),
        (STOP, EALREADY, "AlreadyStopped"),
        (STOP, EINVAL, "InvalidParameter(Stop)"),
        (STOP, ENOMEM, "Other(Stop"),
    ];
    for (operation, errno, expected) in rows {
        let (driver, state) =
            open(MI300X, |state| state.failures = [(operation, errno); 20].into());
        let error = format!("{:?}", whole_session(driver).unwrap_err());
        assert!(error.starts_with(expected), "operation {operation}, errno {errno}: {error}");
        let destroys = state.lock().unwrap().log.iter().filter(|&&done| done == DESTROY).count();
        assert_eq!(destroys, usize::from(operation > CREATE), "after {error}");
    }
}

#[test]
fn trace_zero_is_refused_and_never_used() {
    let (driver, state) = open(MI300X, |state| state.trace_id = 0);
    assert!(matches!(whole_session(driver), Err(Error::InvalidTrace)));
    assert_eq!(state.lock().unwrap().log, [CREATE]);
}

#[test]
fn every_operation_is_retried_after_a_signal() {
    let interruptions =
        [QUERY, QUERY, CREATE, START, STOP, DESTROY].map(|operation| (operation, EINTR));
    let (driver, state) = open(MI300X, |state| state.failures = interruptions.into());
    whole_session(driver).unwrap();
    assert_eq!(
        state.lock().unwrap().log,
        [CREATE, CREATE, START, START, STOP, STOP, DESTROY, DESTROY]
    );
}

#[test]
fn dropping_a_running_session_stops_and_destroys_it() {
    let (driver, state) = open(MI300X, |_| {});
    let driver = driver.unwrap();
    let config = driver.resolve(Request::new(Some(Method::Stochastic), Some(4096))).unwrap();
    let mut session = driver.create(config).unwrap();
    assert_eq!(session.id(), 7);
    session.start().unwrap();
    drop(session);

    let state = state.lock().unwrap();
    assert_eq!(state.log, [CREATE, START, STOP, DESTROY]);
    let mut info = [0; 40];
    put(&mut info, 0, 4096u64.to_ne_bytes());
    put(&mut info, 32, 2u32.to_ne_bytes());
    put(&mut info, 36, 1u32.to_ne_bytes());
    assert_eq!(state.created_with, info);
}

#[test]
fn the_capability_buffer_grows_and_unknown_methods_are_skipped() {
    let offers = [vec![(9, 0, 1, 2, 0), (1, 9, 1, 2, 0)], vec![STOCHASTIC; 30]].concat();
    let capabilities =
        open(MI300X, |state| state.offers = offers).0.unwrap().capabilities().unwrap();
    assert_eq!(
        capabilities,
        [Capability::new(Method::Stochastic, Unit::Cycles, 256, 1 << 31, 1); 30]
    );
}

#[test]
fn an_old_driver_is_refused() {
    let error = open(MI300X, |state| state.kfd_minor = 15).0.unwrap_err();
    assert_eq!(error.to_string(), "PC sampling needs KFD 1.16 or later, and this driver is 1.15");
}

#[test]
fn each_method_needs_its_targets_version_of_the_interface() {
    let mi350 = (90500, MI300X.1);
    for (model, method, since) in [
        (MI210, Method::HostTrap, 0x0_0001),
        (MI300X, Method::HostTrap, 0x0_0003),
        (MI300X, Method::Stochastic, 0x1_0003),
        (mi350, Method::HostTrap, 0x1_0002),
        (mi350, Method::Stochastic, 0x1_0004),
        (RX9070XT, Method::HostTrap, 0x1_0005),
    ] {
        let resolve = |interface| {
            open(model, |state| state.interface = interface)
                .0?
                .resolve(Request::new(Some(method), None))
        };
        assert_eq!(resolve(since).unwrap().method, method);
        assert!(
            matches!(resolve(since - 1), Err(Error::InterfaceTooOld { .. })),
            "{model:?} {method}"
        );
    }
    for model in [MI210, RX9070XT] {
        let error =
            open(model, |_| {}).0.unwrap().resolve(Request::new(Some(Method::Stochastic), None));
        assert!(
            error
                .unwrap_err()
                .to_string()
                .ends_with("it offers host-trap every 1 or more microseconds")
        );
    }
}

#[test]
fn intervals_are_checked_before_the_driver_sees_them() {
    let (driver, state) = open(MI300X, |_| {});
    let driver = driver.unwrap();
    let mut config = driver.resolve(Request::new(Some(Method::Stochastic), None)).unwrap();
    for interval in [0, 128, 1000, 1 << 32] {
        config.interval = interval;
        let offer = "stochastic every 256 to 2147483648 cycles (a power of two)";
        let expected = format!("cannot sample every {interval} cycles; this GPU offers {offer}");
        assert_eq!(driver.create(config).unwrap_err().to_string(), expected);
    }
    assert!(state.lock().unwrap().log.is_empty());
}

#[test]
fn the_default_interval_is_moved_into_the_allowed_range() {
    for (min, max, flags, expected) in
        [(1, 9999, 0, 512), (600, 9999, 0, 600), (600, 9999, 1, 1024), (1, 100, 1, 64)]
    {
        let offer = Capability::new(Method::HostTrap, Unit::Microseconds, min, max, flags);
        assert_eq!(Request::default().resolve(&[offer]).unwrap().interval, expected);
    }
    assert!(matches!(Request::default().resolve(&[]), Err(Error::Unsupported)));
}
