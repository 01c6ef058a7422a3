rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    - name: MissesPerWave
      description: L2 misses for each wave.
      definitions:
        - architectures: [gfx90a, gfx942]
          expression: reduce(TCC_MISS,sum)/reduce(SQ_WAVES,sum)
