//! A drop-in libhsa-amd-aqlprofile64.
