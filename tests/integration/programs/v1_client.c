/* Counts kernels as AMD's first profiler does: through the runtime's extension table, which finds
 * libhsa-amd-aqlprofile64.so by name. Prints "GRID SQ_WAVES GRBM_COUNT" for each grid.
 *
 * v1_client CODE_OBJECT read|no-read GRID...
 */
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include "common.h"

static const hsa_ven_amd_aqlprofile_event_t EVENTS[] = {
    {HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ, 0, 4},
    {HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GRBM, 0, 0},
};

static hsa_status_t add_sample(hsa_ven_amd_aqlprofile_info_type_t type,
                               hsa_ven_amd_aqlprofile_info_data_t *sample, void *data) {
  uint64_t *sums = data;
  REQUIRE(type == HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA);
  sums[sample->pmc_data.event.block_name != EVENTS[0].block_name] += sample->pmc_data.result;
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  REQUIRE(argc > 3);
  int reads = strcmp(argv[2], "read") == 0;
  CHECK(hsa_init());
  hsa_agent_t cpu = find_agent(HSA_DEVICE_TYPE_CPU, 0), gpu = find_agent(HSA_DEVICE_TYPE_GPU, 0);
  hsa_queue_t *queue = create_queue(gpu);
  uint64_t kernel = find_kernel(load(gpu, read_file(argv[1]), NULL), gpu, "fill.kd");

  /* Asking loads the library and unloads it again. */
  bool supported;
  uint16_t minor;
  uint8_t extensions[128];
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_EXTENSIONS, extensions));
  REQUIRE(extensions[HSA_EXTENSION_AMD_AQLPROFILE / 8] >> HSA_EXTENSION_AMD_AQLPROFILE % 8 & 1);
  CHECK(hsa_system_major_extension_supported(HSA_EXTENSION_AMD_AQLPROFILE, 1, &minor, &supported));
  REQUIRE(supported);
  hsa_ven_amd_aqlprofile_pfn_t api;
  CHECK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof api, &api));

  bool valid;
  CHECK(api.hsa_ven_amd_aqlprofile_validate_event(gpu, &EVENTS[0], &valid));
  REQUIRE(valid);

  /* Without a packet, `start` fills in the sizes. */
  hsa_ven_amd_aqlprofile_profile_t profile = {
      .agent = gpu, .type = HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC, .events = EVENTS, .event_count = 2};
  CHECK(api.hsa_ven_amd_aqlprofile_start(&profile, NULL));
  profile.command_buffer.ptr = allocate(cpu, gpu, profile.command_buffer.size);
  profile.output_buffer.ptr = allocate(cpu, gpu, profile.output_buffer.size);
  memset(profile.output_buffer.ptr, 0, profile.output_buffer.size);

  hsa_ext_amd_aql_pm4_packet_t start = {0}, stop = {0}, read = {0};
  CHECK(api.hsa_ven_amd_aqlprofile_start(&profile, &start));
  CHECK(api.hsa_ven_amd_aqlprofile_stop(&profile, &stop));
  if (reads) CHECK(api.hsa_ven_amd_aqlprofile_read(&profile, &read));

  for (int i = 3; i < argc; i++) {
    uint64_t sums[2] = {0};
    submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, &start);
    launch(queue, kernel, (uint32_t)atol(argv[i]), (hsa_signal_t){0});
    if (reads) submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, &read);
    submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, &stop);
    drain(queue);
    CHECK(api.hsa_ven_amd_aqlprofile_iterate_data(&profile, add_sample, sums));
    printf("%s %" PRIu64 " %" PRIu64 "\n", argv[i], sums[0], sums[1]);
  }
  CHECK(hsa_queue_destroy(queue));
  CHECK(hsa_shut_down());
  return 0;
}
