/* Children that are forked while other threads are inside the library can use it. */
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

enum { WORKERS = 4, CHILDREN = 100, MI300X = 1 };
/* Only ends a child that has deadlocked. */
enum { PATIENCE_SECONDS = 60 };

static arena_t own_arena, kept_arena, arenas[WORKERS];
/* The handle that each worker is about to decode, is decoding, or has deleted. */
static _Atomic uint64_t newest[WORKERS];
static atomic_bool done;

static hsa_status_t stop_at_once(aqlprofile_pmc_event_t event, uint64_t place, uint64_t value,
                                 void *data) {
  (void)event, (void)place, (void)value, (void)data;
  return HSA_STATUS_INFO_BREAK;
}

/* Spends its time where the library has locks: registration, handles, and first decodings. */
static void *work(void *argument) {
  arena_t *arena = argument;
  aqlprofile_pmc_event_t events[8];
  for (uint32_t n = 0; n < COUNT(events); n++)
    events[n] = (aqlprofile_pmc_event_t){.block_name = BLOCK(SQ), .event_id = 2 + n};
  for (unsigned turn = 0; !done; turn++) {
    register_for(turn);
    aqlprofile_pmc_profile_t profile = {register_for(MI300X), events, COUNT(events)};
    aqlprofile_pmc_aql_packets_t packets;
    aqlprofile_handle_t handle;
    CHECK(aqlprofile_pmc_create_packets(&handle, &packets, profile, lend, take_back, on_copy, arena));
    newest[arena - arenas] = handle.handle;
    CHECK(aqlprofile_pmc_iterate_data(handle, stop_at_once, NULL));
    aqlprofile_pmc_delete_packets(handle);
  }
  return NULL;
}

static uint64_t decode(aqlprofile_handle_t handle) {
  kept_arena.digest = 1;
  CHECK(aqlprofile_pmc_iterate_data(handle, on_value, &kept_arena));
  return kept_arena.digest;
}

int main(void) {
  aqlprofile_handle_t kept = create_counters(&kept_arena, register_for(MI300X), 0);
  uint64_t kept_digest = decode(kept), job_digests[COUNT(GPUS)];
  for (unsigned job = 0; job < COUNT(GPUS); job++) job_digests[job] = run_job(&own_arena, job);

  pthread_t workers[WORKERS];
  for (size_t n = 0; n < WORKERS; n++) EQUAL(pthread_create(&workers[n], NULL, work, &arenas[n]), 0);
  for (size_t n = 0; n < WORKERS; n++)
    while (!newest[n]) sched_yield();

  for (unsigned turn = 0; turn < CHILDREN; turn++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(PATIENCE_SECONDS);
      for (size_t n = 0; n < WORKERS; n++) {
        aqlprofile_handle_t theirs = {newest[n]};
        if (aqlprofile_pmc_iterate_data(theirs, stop_at_once, NULL) != HSA_STATUS_SUCCESS)
          REQUIRE(strstr(last_error(), "not a live handle"));
        aqlprofile_pmc_delete_packets(theirs);
      }
      EQUAL(run_job(&own_arena, turn % COUNT(GPUS)), job_digests[turn % COUNT(GPUS)]);
      EQUAL(decode(kept), kept_digest);
      aqlprofile_pmc_delete_packets(kept);
      EQUAL(kept_arena.live_buffers, 0);
      _exit(0);
    }
    require_success_of(child);
  }

  done = true;
  for (size_t n = 0; n < WORKERS; n++) EQUAL(pthread_join(workers[n], NULL), 0);
  EQUAL(decode(kept), kept_digest);
  return 0;
}
