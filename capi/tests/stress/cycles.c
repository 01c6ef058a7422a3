/* Creating and deleting packets leaks nothing, however often. Takes the number of cycles. */
#include "footprint.h"
#include "work.h"

enum { DIFFERENT_JOBS = 96, CYCLES_PER_JOB = 100 };

static arena_t arena;
static aqlprofile_agent_handle_t agents[COUNT(GPUS)];

static void cycle(unsigned turn) {
  aqlprofile_pmc_event_t event = {.block_name = BLOCK(GRBM), .event_id = turn % 16};
  aqlprofile_pmc_profile_t profile = {agents[turn % COUNT(agents)], &event, 1};
  aqlprofile_pmc_aql_packets_t packets;
  aqlprofile_handle_t handle;
  CHECK(aqlprofile_pmc_create_packets(&handle, &packets, profile, lend, take_back, on_copy, &arena));
  CHECK(aqlprofile_pmc_iterate_data(handle, on_value, &arena));
  aqlprofile_pmc_delete_packets(handle);
  EQUAL(arena.live_buffers, 0);
  if (turn % CYCLES_PER_JOB == 0) run_job(&arena, turn / CYCLES_PER_JOB % DIFFERENT_JOBS);
}

int main(int count, char **arguments) {
  EQUAL(count, 2);
  for (unsigned n = 0; n < COUNT(agents); n++) agents[n] = register_for(n);
  /* The library keeps each different agent, and scratch space for the longest stream. */
  for (unsigned job = 0; job < DIFFERENT_JOBS; job++) run_job(&arena, job);
  footprint_t before = footprint();
  for (unsigned turn = 0, cycles = atoi(arguments[1]); turn < cycles; turn++) cycle(turn);
  require_no_growth_since(before);
  return 0;
}
