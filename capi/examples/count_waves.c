/* Builds the packets that count waves on an MI300X, and lists the values that they would read.
 * It needs no GPU, because it stops short of submitting them.
 *
 *   export PKG_CONFIG_PATH=target/dist/lib/pkgconfig LD_LIBRARY_PATH=target/dist/lib
 *   cc capi/examples/count_waves.c $(pkg-config --cflags --libs aqlprofile) -o count_waves
 */
#include <aqlprofile-sdk/aql_profile_v2.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char *why;
  hsa_ven_amd_aqlprofile_error_string(&why);
  fprintf(stderr, "%s\n", why);
  exit(1);
}

/* A profiler allocates from an HSA memory pool here, and lets the GPU access the buffer. */
static hsa_status_t allocate(void **buffer, uint64_t size, aqlprofile_buffer_desc_flags_t flags,
                             void *userdata) {
  (void)flags, (void)userdata;
  *buffer = calloc(size, 1);
  return *buffer ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

static void release(void *buffer, void *userdata) {
  (void)userdata;
  free(buffer);
}

static hsa_status_t copy(void *to, const void *from, size_t size, void *userdata) {
  (void)userdata;
  memcpy(to, from, size);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t print_coordinate(int position, int id, int extent, int coordinate,
                                     const char *name, void *userdata) {
  (void)position, (void)id, (void)userdata;
  if (extent > 1) printf("%s %d  ", name, coordinate);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t print_sample(aqlprofile_pmc_event_t event, uint64_t place, uint64_t value,
                                 void *agent) {
  check(aqlprofile_iterate_event_coord(*(aqlprofile_agent_handle_t *)agent, event, place,
                                       print_coordinate, NULL));
  printf("%" PRIu64 " waves\n", value);
  return HSA_STATUS_SUCCESS;
}

int main(void) {
  aqlprofile_agent_info_t mi300x = {
      .agent_gfxip = "gfx942", .xcc_num = 8, .se_num = 32, .cu_num = 304, .shader_arrays_per_se = 1};
  aqlprofile_agent_handle_t agent;
  check(aqlprofile_register_agent(&agent, &mi300x));

  aqlprofile_pmc_event_t waves = {.block_name = HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ, .event_id = 4};
  aqlprofile_pmc_profile_t profile = {.agent = agent, .events = &waves, .event_count = 1};
  aqlprofile_pmc_aql_packets_t packets = {0};
  aqlprofile_handle_t handle;
  check(aqlprofile_pmc_create_packets(&handle, &packets, profile, allocate, release, copy, NULL));

  /* A profiler now sets the headers, and puts packets.start_packet, its kernel, packets.read_packet
   * and packets.stop_packet on a queue. Until they have run, every value is 0. */

  check(aqlprofile_pmc_iterate_data(handle, print_sample, &agent));
  aqlprofile_pmc_delete_packets(handle);
  return 0;
}
