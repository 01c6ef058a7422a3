/* The two functions that `resolve_agent` may use, answering as ROCr 5.2 does.
 * Like the real runtime, it takes a handle on trust: a wrong one ends the test. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CPU = 1, MI210 = 2, OLD_GPU = 3 };

int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
  for (uint64_t agent = CPU; agent <= OLD_GPU; agent++) visit(agent, data);
  return 0;
}

int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  uint32_t *number = value;
  if (agent < CPU || agent > OLD_GPU) abort();
  switch (attribute) {
    case 0: strncpy(value, agent == MI210 ? "gfx90a" : "gfx803", 64); return 0;
    case 17: *number = agent != CPU; return 0; /* device type */
    case 0xA002: *number = 104; return 0;      /* compute units */
    case 0xA00C: *number = 8; return 0;        /* shader engines */
    case 0xA00D: *number = 1; return 0;        /* arrays per engine */
    default: return 0x1001;
  }
}
