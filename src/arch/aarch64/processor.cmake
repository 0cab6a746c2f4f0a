set(PROCESSOR_BPF_NAME arm64) # As in libbpf's __TARGET_ARCH_arm64.
set(PROCESSOR_FREESTANDING_OPTIONS -mno-outline-atomics) # Those are in libgcc.
