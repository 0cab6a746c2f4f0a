# Compiles the kernel program, and turns it into a header that holds it.
find_program(BPF_CLANG NAMES clang-14 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

set(bpf_source ${PROJECT_SOURCE_DIR}/src/bpf/sampler.bpf.c)
set(bpf_object ${PROJECT_BINARY_DIR}/generated/sampler.bpf.o)
set(bpf_skeleton ${PROJECT_BINARY_DIR}/generated/sampler.skel.h)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
list(TRANSFORM LIBRARIES_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE bpf_includes)

add_custom_command(
    OUTPUT ${bpf_skeleton}
    BYPRODUCTS ${bpf_object}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -D__TARGET_ARCH_${PROCESSOR_BPF_NAME}
        -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${STACKLINE_WERROR}>:-Werror>
        -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/src ${bpf_includes}
        -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
        -MD -MF ${bpf_object}.d -MT ${bpf_skeleton} -c ${bpf_source} -o ${bpf_object}.full
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${bpf_object} ${bpf_object}.full
    COMMAND ${BPFTOOL} gen skeleton ${bpf_object} name sampler_bpf > ${bpf_skeleton}
    DEPENDS ${bpf_source}
    DEPFILE ${bpf_object}.d
    COMMAND_EXPAND_LISTS VERBATIM)
