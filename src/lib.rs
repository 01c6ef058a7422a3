//! Packets that read AMD GPU performance counters and thread traces.
