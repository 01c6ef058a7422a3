//! A pretend kernel driver that puts software GPUs under the real ROCr runtime.
