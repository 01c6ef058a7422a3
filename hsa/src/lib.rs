//! Counters and traces on real agents, through an HSA runtime loaded at run time.
