# One set of objects serves both the tests and the fuzzers, so all carry libFuzzer's counters.
if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    message(FATAL_ERROR "STACKLINE_SANITIZE needs clang")
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -gline-tables-only")
add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    -fno-omit-frame-pointer
    # The depth of the stack varies with the environment, and would make no two runs alike.
    -fno-sanitize-coverage=stack-depth)
add_link_options(-fsanitize=address,undefined -fuse-ld=lld)
# Where addresses are randomised with 32 bits, clang 14's runtime takes those of a PIE for its heap.
set(CMAKE_EXE_LINKER_FLAGS "${CMAKE_EXE_LINKER_FLAGS} -no-pie")
