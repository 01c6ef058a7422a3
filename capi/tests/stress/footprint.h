/* What the process holds. A leak of one byte in each cycle shows as a difference. */
#pragma once

#include <dirent.h>
#include <malloc.h>

#include "../programs/gpu.h"

typedef struct {
  uint64_t heap_bytes, mappings, open_files;
} footprint_t;

/* Run with glibc's thread cache off, since what that holds counts as in use. */
static inline footprint_t footprint(void) {
  footprint_t held = {0};
  FILE *maps = fopen("/proc/self/maps", "r");
  DIR *files = opendir("/proc/self/fd");
  REQUIRE(maps && files);
  for (int letter; (letter = getc(maps)) != EOF;) held.mappings += letter == '\n';
  while (readdir(files)) held.open_files++;
  fclose(maps);
  closedir(files);
#if __GLIBC_PREREQ(2, 33)
  struct mallinfo2 heap = mallinfo2();
#else
  struct mallinfo heap = mallinfo();
#endif
  held.heap_bytes = heap.uordblks + heap.hblkhd;
  return held;
}

/* The allocator rounds a block up to fill a hole, so the same blocks can differ by this much. */
enum { ROUNDING_BYTES = 512 };

static inline void require_no_growth_since(footprint_t before) {
  footprint_t after = footprint();
  printf("heap: %llu bytes before, %llu after\n", (unsigned long long)before.heap_bytes,
         (unsigned long long)after.heap_bytes);
  REQUIRE(before.heap_bytes > 0 && after.heap_bytes <= before.heap_bytes + ROUNDING_BYTES);
  EQUAL(after.mappings, before.mappings);
  EQUAL(after.open_files, before.open_files);
}
