//! Leases between threads, processes and users.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;
use std::{mem, ptr, thread};

use aqlprofile_kfd::PciAddress;
use aqlprofile_kfd::lease::{LeaseError, SlotPool};
use tempfile::TempDir;

use crate::child::Child;
use crate::tree::{FIRST, MI210, NODES, SECOND, Tree};

const NOW: Duration = Duration::ZERO;

fn pool(slots: u32) -> (TempDir, SlotPool) {
    let folder = TempDir::new().unwrap();
    let pool = SlotPool::new("block", folder.path(), slots);
    (folder, pool)
}

#[test]
fn slots_are_shared_up_to_the_limit_and_taken_all_or_none() {
    let (_folder, pool) = pool(8);
    let five = pool.acquire(5, NOW).unwrap();
    assert!(pool.acquire(4, NOW).unwrap_err().is_busy());
    let _three = pool.acquire(3, NOW).unwrap();
    assert!(pool.acquire(1, NOW).unwrap_err().is_busy());
    drop(five);
    let _five = pool.acquire(5, NOW).unwrap();
}

#[test]
fn more_than_the_limit_is_refused_without_waiting() {
    let error = pool(8).1.acquire(9, Duration::MAX).unwrap_err();
    assert_eq!(error.to_string(), "block has 8 slots, but 9 were asked for");
}

#[test]
fn the_largest_pool_can_be_filled() {
    let (_folder, pool) = pool(u32::MAX);
    let _all = pool.acquire(SlotPool::MAX_SLOTS, NOW).unwrap();
    assert_eq!(pool.holders().unwrap()[0].slots, 512);
}

#[test]
fn a_refusal_names_the_holder_and_its_death_frees_the_gpu() {
    let tree = Tree::with(&[(MI210, FIRST), (MI210, SECOND)]);
    let system = tree.system();
    let holder = Child::holding(|| system.lease_gpu(FIRST, NOW).unwrap());
    let command = fs::read_to_string(format!("/proc/{}/comm", holder.pid())).unwrap();

    let refusal = system.lease_gpu(FIRST, Duration::from_millis(30)).unwrap_err().to_string();
    let expected = format!(
        "GPU 0000:03:00.0 is held by process {} ({}) of user ",
        holder.pid(),
        command.trim()
    );
    assert!(refusal.starts_with(&expected), "{refusal}");
    let _other = system.lease_gpu(SECOND, NOW).unwrap();

    drop(holder);
    let _freed = system.lease_gpu(FIRST, NOW).unwrap();
}

#[test]
fn a_waiter_gets_the_slots_when_they_are_given_up() {
    let (_folder, pool) = pool(1);
    let lease = pool.acquire(1, NOW).unwrap();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| pool.acquire(1, Duration::MAX));
        thread::sleep(Duration::from_millis(30));
        assert!(!waiter.is_finished());
        drop(lease);
        assert!(waiter.join().unwrap().is_ok());
    });
}

#[test]
fn a_forked_child_cannot_release_its_parents_lease() {
    let (_folder, pool) = pool(1);
    let mut lease = Some(pool.acquire(1, NOW).unwrap());
    let _child = Child::holding(|| drop(lease.take()));
    assert!(pool.acquire(1, NOW).unwrap_err().is_busy());
}

#[test]
fn a_forked_child_does_not_keep_a_killed_parents_lease() {
    let (_folder, pool) = pool(1);
    let (mut told_to_go, mut tell_to_go) = io::pipe().unwrap();
    let (mut hear_goodbye, mut say_goodbye) = io::pipe().unwrap();
    let parent = Child::holding(|| {
        let lease = pool.acquire(1, NOW).unwrap();
        let (mut started, mut say_started) = io::pipe().unwrap();
        mem::forget(Child::run(|| {
            // SAFETY: neither call takes a pointer. This process outlives its parent by a minute
            // at most.
            unsafe { (libc::prctl(libc::PR_SET_PDEATHSIG, 0), libc::alarm(60)) };
            say_started.write_all(&[0]).unwrap();
            told_to_go.read_exact(&mut [0]).unwrap();
            say_goodbye.write_all(&[0]).unwrap();
        }));
        started.read_exact(&mut [0]).unwrap();
        lease
    });
    drop(parent);

    let outcome = pool.acquire(1, NOW);
    tell_to_go.write_all(&[0]).unwrap();
    hear_goodbye.read_exact(&mut [0]).unwrap();
    assert!(outcome.is_ok(), "{outcome:?}");
}

#[test]
fn other_openings_of_the_folder_do_not_release_a_lease() {
    let (folder, pool) = pool(1);
    let _lease = pool.acquire(1, NOW).unwrap();
    drop(File::open(folder.path()).unwrap());
    assert_eq!(pool.holders().unwrap()[0].pid, std::process::id());
}

#[test]
fn symlinks_and_garbage_in_the_folder_are_neither_read_nor_written() {
    let (folder, pool) = pool(2);
    let elsewhere = TempDir::new().unwrap();
    symlink(elsewhere.path().join("target"), folder.path().join("lock")).unwrap();
    fs::write(folder.path().join("block"), b"\xff garbage").unwrap();

    drop(pool.acquire(2, NOW).unwrap());
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert_eq!(fs::read(folder.path().join("block")).unwrap(), b"\xff garbage");
}

#[test]
fn a_link_to_a_file_in_place_of_the_folder_is_an_error_that_touches_nothing() {
    let tree = Tree::empty();
    tree.write("file", "precious");
    symlink(tree.path("file"), tree.path("link")).unwrap();
    let error = SlotPool::new("block", tree.path("link"), 1).acquire(1, NOW).unwrap_err();
    assert!(matches!(error, LeaseError::Unlockable { .. }) && !error.is_busy(), "{error}");
    assert_eq!(fs::read_to_string(tree.path("file")).unwrap(), "precious");
}

#[test]
fn an_unlisted_gpu_cannot_be_leased() {
    let error = Tree::with(&[(MI210, FIRST)]).system().lease_gpu(PciAddress::new(1, 0x300), NOW);
    assert!(matches!(error, Err(LeaseError::UnknownGpu(_))));
}

fn become_user(id: u32) {
    // SAFETY: an empty list of groups needs no pointer.
    let results = unsafe { [libc::setgroups(0, ptr::null()), libc::setgid(id), libc::setuid(id)] };
    assert_eq!(results, [0; 3]);
}

#[test]
#[ignore = "needs root"]
fn root_two_users_take_turns_where_neither_can_write() {
    let tree = Tree::with(&[(MI210, FIRST)]);
    let node = tree.path(&format!("{NODES}/1"));
    for folder in node.ancestors().take_while(|folder| folder.starts_with(tree.path(""))) {
        fs::set_permissions(folder, Permissions::from_mode(0o555)).unwrap();
    }
    let system = tree.system();
    let lease_as = |user| {
        become_user(user);
        assert!(File::create(node.join("file")).is_err());
        system.lease_gpu(FIRST, NOW)
    };

    let first = Child::holding(|| lease_as(60_001).unwrap());
    Child::holding(|| {
        let Err(LeaseError::Busy { holders, .. }) = lease_as(60_002) else { panic!("not refused") };
        assert_eq!((holders[0].pid, holders[0].uid), (first.pid(), 60_001));
    });
    drop(first);
    let _second = Child::holding(|| lease_as(60_002).unwrap());
    assert!(system.lease_gpu(FIRST, NOW).unwrap_err().to_string().ends_with("of user 60002"));
}
