# Instruments the core and whatever links it. Libraries that other programs load stay as they are.
# One set of objects serves both the tests and the fuzzers, so all carry libFuzzer's counters.
if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    message(FATAL_ERROR "STACKLINE_SANITIZE needs clang")
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -gline-tables-only")
target_compile_options(stackline_core PUBLIC
    -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    -fno-omit-frame-pointer
    # The depth of the stack varies with the environment, and would make no two runs alike.
    -fno-sanitize-coverage=stack-depth)
# Where addresses are randomised with 32 bits, clang 14's runtime takes those of a PIE for its heap.
target_link_options(stackline_core INTERFACE -fsanitize=address,undefined -fuse-ld=lld -no-pie)
# Its keys include addresses and inodes, which would steer each run of a fuzzer another way.
set_source_files_properties(src/base/map.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
