/* Eight threads at once get the bytes that one thread gets in a process of its own. */
#include <pthread.h>
#include <sys/mman.h>

#include "work.h"

enum { THREADS = 8, JOBS = 96 };

static arena_t arenas[THREADS];
static uint64_t (*expected)[JOBS];
static pthread_barrier_t start;

/* Pairs of threads keep in step, so that some race to register the same new agent. */
static uint64_t run_turn(size_t thread, unsigned turn) {
  return run_job(&arenas[thread], turn + thread / 2 * 7);
}

static void *compare(void *argument) {
  size_t thread = (arena_t *)argument - arenas;
  pthread_barrier_wait(&start);
  for (unsigned turn = 0; turn < JOBS; turn++) EQUAL(run_turn(thread, turn), expected[thread][turn]);
  return NULL;
}

int main(void) {
  expected = mmap(NULL, THREADS * sizeof *expected, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(expected != MAP_FAILED);
  pid_t alone = fork();
  if (alone == 0) {
    for (size_t thread = 0; thread < THREADS; thread++)
      for (unsigned turn = 0; turn < JOBS; turn++) expected[thread][turn] = run_turn(thread, turn);
    _exit(0);
  }
  require_success_of(alone);
  REQUIRE(expected[0][0] != expected[0][1]);

  pthread_t threads[THREADS];
  EQUAL(pthread_barrier_init(&start, NULL, THREADS), 0);
  for (size_t n = 0; n < THREADS; n++) EQUAL(pthread_create(&threads[n], NULL, compare, &arenas[n]), 0);
  for (size_t n = 0; n < THREADS; n++) EQUAL(pthread_join(threads[n], NULL), 0);
  return 0;
}
