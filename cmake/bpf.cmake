# Compiles the kernel program, and embeds it in stackline_core.
find_program(BPF_CLANG clang REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
list(TRANSFORM LIBRARIES_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE bpf_includes)

# A further argument is the header to list its maps and programs in.
function(add_bpf_build name walkers)
    set(source ${PROJECT_SOURCE_DIR}/src/bpf/sampler.bpf.c)
    set(packer ${PROJECT_SOURCE_DIR}/tools/pack_bpf.py)
    set(object ${generated}/${name}.bpf.o)
    add_custom_command(
        OUTPUT ${object} ${ARGN}
        COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${BPF_CLANG}
            -target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -D__TARGET_ARCH_${PROCESSOR_BPF_NAME}
            "-DCOMPILED_WALKERS=(${walkers})"
            -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${STACKLINE_WERROR}>:-Werror>
            -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/src ${bpf_includes}
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -idirafter ${CMAKE_SYSROOT}/usr/include
            -MD -MF ${object}.d -MT ${object} -c ${source} -o ${object}.full
        COMMAND ${SYSTEM_PYTHON} -B ${packer} ${object}.full ${object} ${ARGN}
        DEPENDS ${source} ${packer}
        DEPFILE ${object}.d
        COMMAND_EXPAND_LISTS VERBATIM)
    embed_files(stackline_core ${name}_object ${object})
    target_sources(stackline_core PRIVATE ${ARGN})
    set(build_names "${build_names}extern const struct bytes ${name}_object;\n" PARENT_SCOPE)
    set(build_rows "${build_rows}    { ${walkers}, &${name}_object },\n" PARENT_SCOPE)
endfunction()

# The kernel takes milliseconds even over a walker that the settings turn off. So there is a
# build with none, one with Python's, one for each further walker beside that, and one with all.
# A further runtime's build can also walk generated code, of which most have some.
set(registry ${PROJECT_SOURCE_DIR}/src/runtime/registry.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${registry})
file(STRINGS ${registry} runtimes REGEX "^    RUNTIME_[A-Z0-9]+,$")
list(TRANSFORM runtimes REPLACE " *RUNTIME_(.*)," "\\1")
list(REMOVE_ITEM runtimes NONE PYTHON COUNT)

add_bpf_build(native_sampler 0)
add_bpf_build(python_sampler "1 << RUNTIME_PYTHON" ${generated}/sampler_names.h)
set(common "1 << RUNTIME_PYTHON | GENERATED_WALKER")
add_bpf_build(generated_sampler "${common}")
foreach(runtime ${runtimes})
    string(TOLOWER ${runtime}_sampler name)
    add_bpf_build(${name} "${common} | 1 << RUNTIME_${runtime}")
endforeach()
add_bpf_build(full_sampler RUNTIMES_ALL)

file(CONFIGURE OUTPUT ${generated}/sampler_builds.h CONTENT [[
${build_names}
static const struct {
    unsigned walkers;
    const struct bytes *object;
} sampler_builds[] = {
${build_rows}};
]])
