/* Opening, using and closing the library 1,000 times leaks nothing. It is not linked. */
#include <dlfcn.h>

#include "footprint.h"

#define LIBRARY "libhsa-amd-aqlprofile64.so.1"
#define FUNCTION(name) (__extension__(__typeof__(&name)) dlsym(library, #name))

static void *library;

/* For the checks, which call it by name. */
hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char **text) {
  return library ? FUNCTION(hsa_ven_amd_aqlprofile_error_string)(text) : HSA_STATUS_ERROR;
}

static hsa_status_t allocate(void **buffer, uint64_t size, aqlprofile_buffer_desc_flags_t flags,
                             void *data) {
  (void)flags, (void)data;
  *buffer = malloc(size);
  return HSA_STATUS_SUCCESS;
}

static void release(void *buffer, void *data) {
  (void)data;
  free(buffer);
}

static void cycle(void) {
  library = dlopen(LIBRARY, RTLD_NOW);
  REQUIRE(library);
  aqlprofile_agent_info_t info = {"gfx942", 8, 32, 304, 1};
  aqlprofile_pmc_event_t event = {.block_name = BLOCK(SQ), .event_id = SQ_WAVES};
  aqlprofile_pmc_profile_t profile = {.events = &event, .event_count = 1};
  aqlprofile_pmc_aql_packets_t packets;
  aqlprofile_handle_t handle;
  CHECK(FUNCTION(aqlprofile_register_agent)(&profile.agent, &info));
  CHECK(FUNCTION(aqlprofile_pmc_create_packets)(&handle, &packets, profile, allocate, release,
                                                on_copy, NULL));
  FUNCTION(aqlprofile_pmc_delete_packets)(handle);
  FAILS(FUNCTION(aqlprofile_get_version)(NULL), HSA_STATUS_ERROR_INVALID_ARGUMENT, "null");
  EQUAL(dlclose(library), 0);
  library = NULL;
}

int main(void) {
  REQUIRE(!dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
  cycle();
  footprint_t before = footprint();
  for (int turn = 0; turn < 1000; turn++) cycle();
  require_no_growth_since(before);
  return 0;
}
