/* A job: all that a profiler does with one GPU, boiled down to a digest of every byte it got. */
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "../programs/gpu.h"

static const aqlprofile_agent_info_t GPUS[] = {
    {"gfx90a", 1, 8, 104, 1}, {"gfx942", 8, 32, 304, 1}, {"gfx1030", 1, 4, 80, 2},
    {"gfx1100", 1, 6, 96, 2}, {"gfx1201", 1, 4, 64, 2},  {"gfx950", 8, 32, 256, 1},
};

enum { PAGE = 4096, TRACE_BYTES = 1 << 19, ARENA_BYTES = 1 << 20 };

/* Packets hold addresses, so a job that is to give the same bytes needs the same buffers. */
typedef struct {
  _Alignas(PAGE) unsigned char bytes[ARENA_BYTES];
  size_t used;
  uint64_t live_buffers, digest;
} arena_t;

static inline void absorb(arena_t *arena, const void *bytes, size_t size) {
  for (size_t at = 0; at < size; at++)
    arena->digest = (arena->digest ^ ((const unsigned char *)bytes)[at]) * 0x100000001b3;
}

/* Fills the buffer with bytes that pass for a GPU's results. */
static inline void fill(unsigned char *buffer, size_t size) {
  for (size_t at = 0; at < size; at++) buffer[at] = (unsigned char)(at * 31 >> 3);
}

static inline void *take(arena_t *arena, size_t size) {
  unsigned char *buffer = arena->bytes + arena->used;
  arena->used += (size + PAGE - 1) / PAGE * PAGE;
  REQUIRE(arena->used <= ARENA_BYTES);
  return buffer;
}

static inline hsa_status_t lend(void **buffer, uint64_t size, aqlprofile_buffer_desc_flags_t flags,
                                void *arena) {
  (void)flags;
  ((arena_t *)arena)->live_buffers++;
  *buffer = take(arena, size);
  return HSA_STATUS_SUCCESS;
}

static inline void take_back(void *buffer, void *data) {
  arena_t *arena = data;
  REQUIRE(buffer && arena->live_buffers > 0);
  if (--arena->live_buffers == 0) arena->used = 0;
}

static inline hsa_status_t copy_and_absorb(void *to, const void *from, size_t size, void *arena) {
  absorb(arena, from, size);
  return on_copy(to, from, size, NULL);
}

static inline hsa_status_t on_value(aqlprofile_pmc_event_t event, uint64_t place, uint64_t value,
                                    void *arena) {
  uint64_t sample[] = {event.block_name, event.event_id, place, value};
  absorb(arena, sample, sizeof sample);
  return HSA_STATUS_SUCCESS;
}

static inline hsa_status_t on_engine(uint32_t se, void *bytes, uint64_t size, void *arena) {
  absorb(arena, &se, sizeof se);
  absorb(arena, bytes, size);
  return HSA_STATUS_SUCCESS;
}

static inline hsa_status_t on_record(hsa_ven_amd_aqlprofile_info_type_t type,
                                     hsa_ven_amd_aqlprofile_info_data_t *record, void *arena) {
  uint64_t sample[] = {type, record->sample_id, record->pmc_data.result};
  absorb(arena, sample, sizeof sample);
  return HSA_STATUS_SUCCESS;
}

/* Jobs differ in their GPU and in how many of its CUs work. */
static inline aqlprofile_agent_handle_t register_for(unsigned job) {
  aqlprofile_agent_info_t info = GPUS[job % COUNT(GPUS)];
  info.cu_num -= job / COUNT(GPUS) % 8 * 2;
  aqlprofile_agent_handle_t agent;
  CHECK(aqlprofile_register_agent(&agent, &info));
  return agent;
}

static inline aqlprofile_handle_t create_counters(arena_t *arena, aqlprofile_agent_handle_t agent,
                                                  unsigned job) {
  aqlprofile_pmc_event_t events[] = {
      {.block_name = BLOCK(GRBM), .event_id = job % 16},
      {.block_name = BLOCK(SQ), .event_id = SQ_WAVES},
      {.block_name = BLOCK(SQ), .event_id = 5 + job % 32},
      {.block_name = BLOCK(TA), .event_id = 1},
  };
  aqlprofile_pmc_profile_t profile = {agent, events, 2 + job % 3};
  uint32_t result_bytes;
  CHECK(aqlprofile_get_pmc_info(&profile, AQLPROFILE_INFO_PMC_DATA_SIZE, &result_bytes));
  unsigned char *results = arena->bytes + arena->used;
  aqlprofile_pmc_aql_packets_t packets = {0};
  aqlprofile_handle_t handle;
  CHECK(aqlprofile_pmc_create_packets(&handle, &packets, profile, lend, take_back, copy_and_absorb,
                                      arena));
  absorb(arena, &packets, sizeof packets);
  fill(results, result_bytes);
  return handle;
}

static inline void trace_and_mark(arena_t *arena, hsa_agent_t agent, unsigned job) {
  aqlprofile_att_parameter_t settings[] = {
      {.parameter_name = PARAMETER(SE_MASK), .value = 1u << job % 4},
      {.parameter_name = PARAMETER(ATT_BUFFER_SIZE), .value = TRACE_BYTES},
  };
  aqlprofile_att_profile_t profile = {agent, settings, COUNT(settings)};
  aqlprofile_att_codeobj_data_t object = {.id = job, .addr = 0x10000, .size = 64, .agent = agent};
  aqlprofile_att_control_aql_packets_t packets = {0};
  hsa_ext_amd_aql_pm4_packet_t packet = {0};
  aqlprofile_handle_t trace, marker;
  CHECK(aqlprofile_att_create_packets(&trace, &packets, profile, lend, take_back, copy_and_absorb,
                                      arena));
  CHECK(aqlprofile_att_codeobj_marker(&packet, &marker, object, lend, take_back, arena));
  absorb(arena, &packets, sizeof packets);
  absorb(arena, &packet, sizeof packet);
  CHECK(aqlprofile_att_iterate_data(trace, on_engine, arena));
  aqlprofile_att_delete_packets(trace);
  aqlprofile_att_delete_packets(marker);
}

static inline void count_with_v1(arena_t *arena, hsa_agent_t agent, unsigned job) {
  hsa_ven_amd_aqlprofile_event_t event = {BLOCK(SQ), 0, job % 32};
  hsa_ven_amd_aqlprofile_profile_t profile = {.agent = agent, .events = &event, .event_count = 1};
  hsa_ext_amd_aql_pm4_packet_t packets[3] = {0};
  CHECK(hsa_ven_amd_aqlprofile_start(&profile, NULL));
  profile.output_buffer.ptr = take(arena, profile.output_buffer.size);
  profile.command_buffer.ptr = take(arena, profile.command_buffer.size);
  fill(profile.output_buffer.ptr, profile.output_buffer.size);
  memset(profile.command_buffer.ptr, 0, profile.command_buffer.size);
  CHECK(hsa_ven_amd_aqlprofile_start(&profile, &packets[0]));
  CHECK(hsa_ven_amd_aqlprofile_read(&profile, &packets[1]));
  CHECK(hsa_ven_amd_aqlprofile_stop(&profile, &packets[2]));
  CHECK(hsa_ven_amd_aqlprofile_iterate_data(&profile, on_record, arena));
  absorb(arena, packets, sizeof packets);
  absorb(arena, profile.command_buffer.ptr, profile.command_buffer.size);
}

static inline uint64_t run_job(arena_t *arena, unsigned job) {
  arena->digest = 0xcbf29ce484222325;
  aqlprofile_agent_handle_t agent = register_for(job);
  aqlprofile_handle_t counters = create_counters(arena, agent, job);
  trace_and_mark(arena, (hsa_agent_t){agent.handle}, job);
  count_with_v1(arena, (hsa_agent_t){agent.handle}, job);
  CHECK(aqlprofile_pmc_iterate_data(counters, on_value, arena));
  aqlprofile_pmc_delete_packets(counters);
  EQUAL(arena->live_buffers, 0);

  /* A failure, whose text must be this thread's own. */
  char number[32];
  snprintf(number, sizeof number, "%#llx ", (unsigned long long)counters.handle);
  FAILS(aqlprofile_pmc_iterate_data(counters, on_value, arena), HSA_STATUS_ERROR_INVALID_ARGUMENT,
        number);
  return arena->digest;
}

static inline void require_success_of(pid_t child) {
  int wait_status;
  REQUIRE(child > 0 && waitpid(child, &wait_status, 0) == child);
  EQUAL(wait_status, 0);
}
