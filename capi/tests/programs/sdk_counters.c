/* Counts as rocprofiler-sdk does, on each GPU that is named. */
#include "gpu.h"

enum { MAX_EVENTS = 64, MAX_PLACES = 1024 };

typedef struct {
  aqlprofile_agent_handle_t agent;
  uint64_t sums[AQLPROFILE_BLOCKS_NUMBER];
  /* How often each place reported waves, by its coordinates. */
  uint8_t visits[MAX_PLACES];
  uint32_t place, places;
} tally_t;

static hsa_status_t on_coordinate(int position, int id, int extent, int coordinate,
                                  const char *name, void *data) {
  tally_t *tally = data;
  REQUIRE(id >= 0 && name[0] && coordinate < extent);
  if (position == 0) tally->place = 0, tally->places = 1;
  tally->place = tally->place * extent + coordinate;
  tally->places *= extent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t on_sample(aqlprofile_pmc_event_t event, uint64_t id, uint64_t value, void *data) {
  tally_t *tally = data;
  tally->sums[event.block_name] += value;
  if (event.block_name == BLOCK(SQ)) {
    CHECK(aqlprofile_iterate_event_coord(tally->agent, event, id, on_coordinate, tally));
    REQUIRE(tally->places <= MAX_PLACES);
    tally->visits[tally->place]++;
  }
  return HSA_STATUS_SUCCESS;
}

/* Each queue gets this packet once, from the v1 API. */
static void enable_queue(hsa_agent_t gpu) {
  hsa_ven_amd_aqlprofile_profile_t profile = {.agent = gpu};
  hsa_ext_amd_aql_pm4_packet_t packet = {0};
  CHECK(hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD, NULL));
  profile.command_buffer.ptr = gpu_alloc(profile.command_buffer.size);
  CHECK(hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD, &packet));
  gpu_submit(gpu, &packet);
  gpu_free(profile.command_buffer.ptr);
}

/* Adds an event for each of a block's instances, if the GPU has the block. */
static void add_events(aqlprofile_pmc_profile_t *profile, aqlprofile_pmc_event_t *events,
                       const char *block, uint32_t id) {
  hsa_ven_amd_aqlprofile_id_query_t query = {.name = block};
  if (aqlprofile_get_pmc_info(profile, AQLPROFILE_INFO_BLOCK_ID, &query)) return;
  for (uint32_t instance = 0; instance < query.instance_count; instance++) {
    aqlprofile_pmc_event_t event = {.block_index = instance, .event_id = id, .block_name = query.id};
    bool valid = false;
    CHECK(aqlprofile_validate_pmc_event(profile->agent, &event, &valid));
    REQUIRE(valid && profile->event_count < MAX_EVENTS);
    events[profile->event_count++] = event;
  }
}

static void count_kernels(hsa_agent_t gpu, aqlprofile_agent_handle_t agent) {
  aqlprofile_pmc_event_t events[MAX_EVENTS];
  aqlprofile_pmc_profile_t profile = {agent, events, 0};
  add_events(&profile, events, "SQ", SQ_WAVES);
  add_events(&profile, events, "GRBM", GRBM_COUNT);
  add_events(&profile, events, "TCC", 17);
  add_events(&profile, events, "GL2C", 42);

  aqlprofile_handle_t handle;
  aqlprofile_pmc_aql_packets_t packets = {.read_packet.header = 0x100};
  CHECK(aqlprofile_pmc_create_packets(&handle, &packets, profile, on_alloc, on_free, on_copy, NULL));
  EQUAL(packets.read_packet.header, 0x100);

  for (uint64_t waves = 1000; waves <= 3000; waves += 1000) {
    gpu_submit(gpu, &packets.start_packet);
    gpu_run(gpu, waves);
    gpu_submit(gpu, &packets.read_packet);
    gpu_submit(gpu, &packets.stop_packet);

    tally_t tally = {.agent = agent};
    CHECK(aqlprofile_pmc_iterate_data(handle, on_sample, &tally));
    EQUAL(tally.sums[BLOCK(SQ)], waves);
    for (uint32_t i = 0; i < profile.event_count; i++) {
      uint32_t block = events[i].block_name;
      EQUAL(tally.sums[block], gpu_total(gpu, waves, block, events[i].event_id));
    }
    for (uint32_t place = 0; place < tally.places; place++) EQUAL(tally.visits[place], 1);
  }
  aqlprofile_pmc_delete_packets(handle);
}

int main(int argc, char **argv) {
  /* Every agent is registered before any is used, and the CPU comes first. */
  aqlprofile_agent_info_t cpu_info = {.agent_gfxip = "gfx000", .xcc_num = 1};
  aqlprofile_agent_handle_t cpu, agents[16];
  hsa_agent_t gpus[16];
  REQUIRE(argc <= 16);
  CHECK(aqlprofile_register_agent(&cpu, &cpu_info));
  for (int i = 1; i < argc; i++) agents[i] = register_gpu(gpus[i] = gpu_open(argv[i]));

  hsa_ven_amd_aqlprofile_id_query_t query = {.name = "SQ"};
  FAILS(aqlprofile_get_pmc_info(&(aqlprofile_pmc_profile_t){.agent = cpu}, AQLPROFILE_INFO_BLOCK_ID, &query),
        HSA_STATUS_ERROR_INVALID_AGENT, "gfx000");
  aqlprofile_pmc_delete_packets((aqlprofile_handle_t){0}); /* an empty profile's */

  for (int i = 1; i < argc; i++) {
    enable_queue(gpus[i]);
    count_kernels(gpus[i], agents[i]);
    puts(argv[i]);
  }
  gpu_close_all();
  return 0;
}
