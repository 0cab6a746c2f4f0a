set(PROCESSOR_BPF_NAME x86) # As in libbpf's __TARGET_ARCH_x86.
