jobs:
  - pmc: [SQ_WAVES, GRBM_GUI_ACTIVE]
  - pmc:
      - L2CacheHit
