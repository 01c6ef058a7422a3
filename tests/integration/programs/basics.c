/* Checks what any program expects of a GPU. Usage: basics SCENE [CODE_OBJECT] */
#include <sys/wait.h>

#include "common.h"

static hsa_agent_t cpu, gpu;

static void start(void) {
  CHECK(hsa_init());
  cpu = find_agent(HSA_DEVICE_TYPE_CPU, 0);
  gpu = find_agent(HSA_DEVICE_TYPE_GPU, 0);
}

/* Through the GPU's memory and back, at every relative alignment. */
static void copies(void) {
  enum { BYTES = 1 << 20 };
  unsigned char *device = allocate(gpu, gpu, BYTES), *in = malloc(BYTES), *out = malloc(BYTES);
  for (size_t i = 0; i < BYTES; i++) in[i] = (unsigned char)(i * 7 + i / 251);
  for (size_t shift = 0; shift < 4; shift++) {
    size_t bytes = BYTES - 4099 * shift;
    CHECK(hsa_amd_memory_fill(device, 0xabababab, BYTES / 4));
    CHECK(hsa_memory_copy(device + shift, in, bytes));
    CHECK(hsa_memory_copy(out, device, BYTES));
    REQUIRE(memcmp(out + shift, in, bytes) == 0);
    REQUIRE(shift == 0 || (out[shift - 1] == 0xab && out[shift + bytes] == 0xab));
  }

  unsigned char *pinned = allocate(cpu, gpu, BYTES);
  hsa_signal_t gate = create_signal(1), done = create_signal(1);
  CHECK(hsa_amd_memory_async_copy(pinned, cpu, device, gpu, BYTES, 1, &gate, done));
  usleep(20000);
  REQUIRE(hsa_signal_load_scacquire(done) == 1);
  hsa_signal_store_screlease(gate, 0);
  wait_for_zero(done);
  REQUIRE(memcmp(pinned, out, BYTES) == 0);
}

/* A waiting barrier holds up its own queue and no other. */
static void barriers(void) {
  hsa_queue_t *waiting = create_queue(gpu), *other = create_queue(gpu);
  hsa_signal_t first = create_signal(1), second = create_signal(-1);
  hsa_barrier_or_packet_t any = {.dep_signal = {first, second}, .completion_signal = create_signal(1)};
  hsa_barrier_and_packet_t all = {.dep_signal = {first, second}, .completion_signal = create_signal(1)};
  submit(waiting, HSA_PACKET_TYPE_BARRIER_OR, &any);
  submit(waiting, HSA_PACKET_TYPE_BARRIER_AND, &all);
  drain(other);
  REQUIRE(hsa_signal_load_scacquire(any.completion_signal) == 1);

  hsa_barrier_and_packet_t release = {.completion_signal = first};
  submit(other, HSA_PACKET_TYPE_BARRIER_AND, &release);
  wait_for_zero(any.completion_signal);
  drain(other);
  REQUIRE(hsa_signal_load_scacquire(all.completion_signal) == 1);
  hsa_signal_store_screlease(second, 0);
  wait_for_zero(all.completion_signal);
}

static void timestamps(const char *code_object) {
  uint64_t kernel = find_kernel(load(gpu, read_file(code_object), NULL), gpu, "fill.kd"), before, after;
  hsa_queue_t *queue = create_queue(gpu);
  hsa_signal_t done = create_signal(1);
  hsa_amd_profiling_dispatch_time_t time;
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
  usleep(1000);
  launch(queue, kernel, 4096, done);
  wait_for_zero(done);
  usleep(1000);
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
  REQUIRE(before < time.start && time.start < time.end && time.end < after);
}

static void restart(void) {
  for (int round = 0; round < 3; round++) {
    hsa_queue_t *queue = create_queue(gpu);
    drain(queue);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
    start();
  }
  copies();
}

/* The child of a process that has used a GPU starts afresh. */
static void forks(void) {
  int status;
  copies();
  CHECK(hsa_shut_down());
  pid_t child = fork();
  start();
  copies();
  REQUIRE(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

/* Does not return: the runtime ends a program whose GPU faults. */
static void fault(void) {
  hsa_queue_t *queue = create_queue(gpu);
  launch(queue, 0xdead000, 256, (hsa_signal_t){0});
  drain(queue);
}

int main(int argc, char **argv) {
  REQUIRE(argc >= 2);
  start();
  if (strcmp(argv[1], "copies") == 0) copies();
  else if (strcmp(argv[1], "barriers") == 0) barriers();
  else if (strcmp(argv[1], "timestamps") == 0 && argc == 3) timestamps(argv[2]);
  else if (strcmp(argv[1], "restart") == 0) restart();
  else if (strcmp(argv[1], "fork") == 0) forks();
  else if (strcmp(argv[1], "fault") == 0) fault();
  else REQUIRE(!"a known scene");
  return 0;
}
