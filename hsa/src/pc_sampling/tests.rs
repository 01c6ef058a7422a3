//! The sampler and the profile on a stand-in extension, for what the real runtime on the pretend
//! driver cannot be made to do: stochastic records, losses, failures and address reuse.

use std::cell::RefCell;
use std::ffi::c_void;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, mem, ptr};

use object::{Object, ObjectSymbol};

use super::extension::{BUSY, Configuration, DataReady, Extension, Session, VisitConfiguration};
use super::*;
use crate::{CodeObject, Kernel, sys};

const BASE: u64 = 0x7f00_0000_0000;
const VALID: u32 = 1;
const WAITING: u32 = VALID | 2 << 7;
const MATRIX: u32 = VALID | 0b10 | 1 << 3;

/// Like the runtime, it holds samples back until it is flushed.
#[derive(Default)]
struct StandIn {
    client: Option<(DataReady, *mut c_void)>,
    settings: (u32, u32, usize),
    records: Vec<u8>,
    lost: usize,
    failing: Option<(&'static str, u32)>,
    calls: Vec<&'static str>,
}

thread_local!(static STAND_IN: RefCell<StandIn> = RefCell::default());

fn called(name: &'static str) -> u32 {
    STAND_IN.with_borrow_mut(|state| {
        state.calls.push(name);
        state.failing.filter(|failing| failing.0 == name).map_or(0, |failing| failing.1)
    })
}

unsafe extern "C" fn iterate_configuration(
    _: sys::hsa_agent_t,
    visit: VisitConfiguration,
    data: *mut c_void,
) -> u32 {
    for (method, unit, flags) in [(0, 0, 0), (7, 0, 0), (1, 1, 1)] {
        // SAFETY: the caller's callback, with its own data.
        unsafe {
            visit(
                &Configuration { method, unit, min_interval: 256, max_interval: 1 << 31, flags },
                data,
            )
        };
    }
    0
}

unsafe extern "C" fn create(
    _: sys::hsa_agent_t,
    method: u32,
    unit: u32,
    interval: usize,
    _: usize,
    bytes: usize,
    ready: DataReady,
    client: *mut c_void,
    _: *mut Session,
) -> u32 {
    assert_eq!(bytes % 128, 0);
    STAND_IN.with_borrow_mut(|state| {
        (state.client, state.settings) = (Some((ready, client)), (method, unit, interval))
    });
    called("create")
}

unsafe extern "C" fn copy(source: *mut c_void, bytes: usize, to: *mut c_void) -> u32 {
    // SAFETY: `source` has the `bytes` that were announced, and the caller has room for them.
    unsafe { ptr::copy_nonoverlapping(source.cast::<u8>(), to.cast(), bytes) };
    called("copy")
}

unsafe extern "C" fn flush(_: Session) -> u32 {
    let ((ready, client), mut records, lost) = STAND_IN.with_borrow_mut(|state| {
        (state.client.unwrap(), mem::take(&mut state.records), mem::take(&mut state.lost))
    });
    if !records.is_empty() {
        // SAFETY: the session is alive, and `copy` takes this source.
        unsafe { ready(client, records.len(), lost, copy, records.as_mut_ptr().cast()) };
    }
    called("flush")
}

extern "C" fn start(_: Session) -> u32 {
    called("start")
}

extern "C" fn stop(_: Session) -> u32 {
    called("stop")
}

extern "C" fn destroy(_: Session) -> u32 {
    called("destroy")
}

const EXTENSION: Extension =
    Extension { iterate_configuration, create, start, stop, flush, destroy, has_stochastic: true };

fn take_samples(count: usize, pc: u64, snapshot: u32) {
    let mut record = [0; 64];
    record[..8].copy_from_slice(&pc.to_ne_bytes());
    record[36..40].copy_from_slice(&snapshot.to_ne_bytes());
    STAND_IN.with_borrow_mut(|state| state.records.extend(record.repeat(count)));
}

fn sampler(
    method: Method,
    receive: impl FnMut(Batch<'_>) + Send + 'static,
) -> Result<Sampler, Error> {
    STAND_IN.with_borrow_mut(|state| state.calls.clear());
    let config = Request::new(Some(method), Some(4096)).resolve(&EXTENSION.capabilities(1)?)?;
    Sampler::start_with(EXTENSION, 1, "gfx942".parse().unwrap(), config, Box::new(receive))
}

fn profiled(method: Method) -> (Sampler, Arc<Mutex<Profile>>) {
    let profile = Arc::<Mutex<Profile>>::default();
    let shared = profile.clone();
    (sampler(method, move |batch| shared.lock().unwrap().add(batch)).unwrap(), profile)
}

fn load(profile: &Mutex<Profile>, uri: &str, base: u64, kernels: &[(&str, u64)]) -> CodeObject {
    let code = CodeObject {
        gpu: 1,
        load_base: base,
        load_size: 1 << 20,
        load_delta: base as i64,
        uri: uri.into(),
    };
    let kernel = |&(symbol, at): &(&str, u64)| Kernel {
        symbol: symbol.into(),
        entry: base + at,
        ..Kernel::default()
    };
    profile.lock().unwrap().load(&code, &kernels.iter().map(kernel).collect::<Vec<_>>());
    code
}

fn lines(profile: &Mutex<Profile>) -> Vec<String> {
    let line = |(site, samples): (&Site, u64)| {
        let function = site.function.as_deref().or(site.code_object.as_deref()).unwrap_or("?");
        let activity = site.activity.map(|activity| format!(" {activity}")).unwrap_or_default();
        format!("{samples} {function}+{}{activity}", site.offset)
    };
    profile.lock().unwrap().sites().map(line).collect()
}

fn calls() -> String {
    STAND_IN.with_borrow(|state| state.calls.join(" "))
}

#[test]
fn a_known_distribution_comes_back_with_its_losses() {
    let (sampler, profile) = profiled(Method::Stochastic);
    assert_eq!(STAND_IN.with_borrow(|state| state.settings), (1, 1, 4096));
    load(&profile, "a", BASE, &[("gemm", 0x1000), ("relu", 0x2000)]);
    take_samples(600, BASE + 0x1010, WAITING);
    take_samples(300, BASE + 0x1010, MATRIX);
    take_samples(7, BASE + 0x1010, 0);
    STAND_IN.with_borrow_mut(|state| state.lost = 11);
    sampler.flush().unwrap();
    take_samples(90, BASE + 0x2000, WAITING);
    take_samples(6, BASE + 8, WAITING);
    take_samples(4, BASE + (1 << 20), WAITING);
    sampler.stop().unwrap();

    let expected = [
        "4 ?+0 stalled: waitcnt",
        "6 a+8 stalled: waitcnt",
        "300 gemm+16 issued: matrix",
        "600 gemm+16 stalled: waitcnt",
        "90 relu+0 stalled: waitcnt",
    ];
    assert_eq!(lines(&profile), expected);
    let profile = profile.lock().unwrap();
    assert_eq!((profile.lost(), profile.invalid()), (11, 7));
}

#[test]
fn samples_follow_the_code_across_unloads() {
    let (sampler, profile) = profiled(Method::HostTrap);
    for (name, base, count) in [("first", BASE, 5), ("second", BASE, 30), ("first", 2 * BASE, 200)]
    {
        let code = load(&profile, name, base, &[(name, 0x100)]);
        take_samples(count, base + 0x104, 0);
        sampler.flush().unwrap();
        profile.lock().unwrap().unload(&code);
    }
    take_samples(1, BASE + 0x104, 0);
    drop(sampler);
    assert_eq!(lines(&profile), ["1 ?+0", "205 first+4", "30 second+4"]);
    assert!(calls().ends_with("stop copy flush destroy"));
}

#[test]
fn the_elf_file_adds_device_functions_unless_it_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let (source, file) = (folder.path().join("code.c"), folder.path().join("code.so"));
    fs::write(&source, "static void helper(void) {} void kernel(void) { helper(); }").unwrap();
    assert!(
        Command::new("cc")
            .args(["-shared", "-nostdlib", "-o"])
            .args([&file, &source])
            .status()
            .unwrap()
            .success()
    );
    let bytes = fs::read(&file).unwrap();
    let elf = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let (helper, kernel) =
        (elf.symbol_by_name("helper").unwrap(), elf.symbol_by_name("kernel").unwrap());
    let (uri, end) = (format!("file://{}", file.display()), kernel.address() + kernel.size());

    let profile_as = |name| {
        let (sampler, profile) = profiled(Method::HostTrap);
        load(&profile, &uri, BASE, &[(name, kernel.address())]);
        take_samples(1, BASE + helper.address() + 2, 0);
        take_samples(2, BASE + kernel.address(), 0);
        take_samples(3, BASE + end, 0);
        drop(sampler);
        lines(&profile)
    };
    assert_eq!(profile_as("kernel"), [&format!("3 {uri}+{end}"), "1 helper+2", "2 kernel+0"]);
    let (outside, past_the_end) =
        (format!("1 {uri}+{}", helper.address() + 2), format!("3 other+{}", kernel.size()));
    assert_eq!(profile_as("other"), [&outside, "2 other+0", &past_the_end]);
}

#[test]
fn records_that_cannot_be_copied_or_are_cut_short_count_as_lost() {
    let (sampler, profile) = profiled(Method::HostTrap);
    take_samples(2, BASE, 0);
    STAND_IN.with_borrow_mut(|state| state.records.truncate(100));
    sampler.flush().unwrap();
    take_samples(5, BASE, 0);
    STAND_IN.with_borrow_mut(|state| state.failing = Some(("copy", 0x1000)));
    sampler.stop().unwrap();
    assert_eq!(lines(&profile), ["1 ?+0"]);
    assert_eq!(profile.lock().unwrap().lost(), 6);
}

#[test]
fn a_failure_at_any_step_is_reported_and_leaves_no_session() {
    for step in ["create", "start", "stop", "flush", "destroy"] {
        STAND_IN.with_borrow_mut(|state| state.failing = Some((step, 0x1000)));
        let error = sampler(Method::HostTrap, |_| {}).and_then(Sampler::stop).unwrap_err();
        assert!(
            error.to_string().starts_with(&format!("hsa_ven_amd_pcs_{step} failed")),
            "{error}"
        );
        assert_eq!(
            calls(),
            if step == "create" { "create" } else { "create start stop flush destroy" }
        );
    }
    STAND_IN.with_borrow_mut(|state| state.failing = Some(("create", BUSY)));
    assert!(matches!(sampler(Method::HostTrap, |_| {}), Err(Error::Busy)));
}

#[test]
fn a_panicking_receiver_does_not_reach_the_runtime() {
    let sampler = sampler(Method::HostTrap, |_| panic!("in the receiver")).unwrap();
    take_samples(1, BASE, 0);
    sampler.stop().unwrap();
}

#[test]
fn an_old_runtime_is_never_given_a_stochastic_session() {
    let old = Extension { has_stochastic: false, ..EXTENSION };
    let [offered] = old.capabilities(1).unwrap().try_into().unwrap();
    assert_eq!(offered.method, Method::HostTrap);
    let config = EXTENSION.capabilities(1).unwrap()[1].at(256).unwrap();
    let refusal = Sampler::start_with(old, 1, "gfx942".parse().unwrap(), config, Box::new(|_| {}));
    assert!(matches!(refusal, Err(Error::NoStochastic)) && calls().is_empty());
}
