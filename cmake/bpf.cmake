# Compiles the kernel program, and turns it into a header that holds it.
find_program(BPF_CLANG NAMES clang-14 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
list(TRANSFORM LIBRARIES_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE bpf_includes)

function(add_bpf_skeleton name walkers)
    set(source ${PROJECT_SOURCE_DIR}/src/bpf/sampler.bpf.c)
    set(object ${PROJECT_BINARY_DIR}/generated/${name}.bpf.o)
    set(skeleton ${PROJECT_BINARY_DIR}/generated/${name}.skel.h)
    add_custom_command(
        OUTPUT ${skeleton}
        BYPRODUCTS ${object}
        COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${BPF_CLANG}
            -target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -D__TARGET_ARCH_${PROCESSOR_BPF_NAME}
            "-DCOMPILED_WALKERS=(${walkers})"
            -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${STACKLINE_WERROR}>:-Werror>
            -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/src ${bpf_includes}
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${object}.d -MT ${skeleton} -c ${source} -o ${object}.full
        # Linking drops the DWARF and keeps the BTF.
        COMMAND ${BPFTOOL} gen object ${object} ${object}.full
        COMMAND ${BPFTOOL} gen skeleton ${object} name ${name}_bpf > ${skeleton}
        DEPENDS ${source}
        DEPFILE ${object}.d
        COMMAND_EXPAND_LISTS VERBATIM)
    set(bpf_skeletons ${bpf_skeletons} ${skeleton} PARENT_SCOPE)
    set(build_includes "${build_includes}#include <${name}.skel.h>\n" PARENT_SCOPE)
    set(build_rows "${build_rows}    { ${walkers}, ${name}_bpf__elf_bytes },\n" PARENT_SCOPE)
endfunction()

# The kernel takes milliseconds even over a walker that the settings turn off. So there is a
# build with none but those that are always loaded, one for each further walker, and one with all.
# A runtime's build can also walk generated code, of which most runtimes have some.
set(registry ${PROJECT_SOURCE_DIR}/src/runtime/registry.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${registry})
file(STRINGS ${registry} runtimes REGEX "^    RUNTIME_[A-Z0-9]+,$")
file(STRINGS ${registry} always_loaded REGEX "RUNTIMES_ALWAYS_LOADED = ")
list(TRANSFORM runtimes REPLACE " *RUNTIME_(.*)," "\\1")
list(REMOVE_ITEM runtimes NONE COUNT)

add_bpf_skeleton(sampler RUNTIMES_ALWAYS_LOADED)
add_bpf_skeleton(generated_sampler "RUNTIMES_ALWAYS_LOADED | GENERATED_WALKER")
foreach(runtime ${runtimes})
    string(TOLOWER ${runtime}_sampler name)
    if(NOT always_loaded MATCHES "RUNTIME_${runtime}")
        add_bpf_skeleton(${name}
            "RUNTIMES_ALWAYS_LOADED | GENERATED_WALKER | 1 << RUNTIME_${runtime}")
    endif()
endforeach()
add_bpf_skeleton(full_sampler RUNTIMES_ALL)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/sampler_builds.h CONTENT [[
${build_includes}
static const struct {
    unsigned walkers;
    const void *(*bytes)(size_t *size);
} sampler_builds[] = {
${build_rows}};
]])
