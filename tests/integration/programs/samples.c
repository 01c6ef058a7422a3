/* Samples PCs through the runtime's extension, and prints how many fell on each of a kernel's
 * first four dwords.
 *
 * samples CODE_OBJECT BUFFER_BYTES DISPATCHES [stall]
 *
 * With "stall", the receiver takes nothing until the dispatches have ended.
 */
#include "common.h"

#if __has_include(<hsa/hsa_ven_amd_pc_sampling.h>)
#include <hsa/hsa_ven_amd_pc_sampling.h>

static uint64_t entry, hits[4], lost;
static hsa_signal_t stalled;

static void receive(void *client, size_t bytes, size_t lost_now, hsa_ven_amd_pcs_data_copy_callback_t copy,
                    void *runtime) {
  (void)client;
  wait_for_zero(stalled);
  perf_sample_hosttrap_v1_t *samples = malloc(bytes + 1);
  CHECK(copy(runtime, bytes, samples));
  for (size_t i = 0; i < bytes / sizeof *samples; i++) {
    REQUIRE(samples[i].pc - entry < 16);
    hits[(samples[i].pc - entry) / 4]++;
  }
  lost += lost_now;
  free(samples);
}

int main(int argc, char **argv) {
  REQUIRE(argc >= 4);
  CHECK(hsa_init());
  stalled = create_signal(argc > 4);
  hsa_agent_t gpu = find_agent(HSA_DEVICE_TYPE_GPU, 0);
  hsa_queue_t *queue = create_queue(gpu);
  uint64_t kernel = find_kernel(load(gpu, read_file(argv[1]), NULL), gpu, "fill.kd");
  CHECK(hsa_memory_copy(&entry, (void *)(kernel + 16), sizeof entry));
  entry += kernel;

  hsa_ven_amd_pcs_t session;
  CHECK(hsa_ven_amd_pcs_create(gpu, HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
                               HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS, 512, 1000,
                               (size_t)atol(argv[2]), receive, NULL, &session));
  CHECK(hsa_ven_amd_pcs_start(session));
  for (long i = 0; i < atol(argv[3]); i++) launch(queue, kernel, 1048576, (hsa_signal_t){0});
  drain(queue);
  hsa_signal_store_screlease(stalled, 0);
  CHECK(hsa_ven_amd_pcs_flush(session));
  CHECK(hsa_ven_amd_pcs_stop(session));
  CHECK(hsa_ven_amd_pcs_destroy(session));
  printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " lost %" PRIu64 "\n", hits[0], hits[1], hits[2],
         hits[3], lost);
  return 0;
}
#else
int main(void) { return puts("no extension") < 0; }
#endif
