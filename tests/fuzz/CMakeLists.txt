# Each fuzz_NAME.c is a libFuzzer target; see fuzz.h.
if(NOT STACKLINE_SANITIZE)
    # Only compiled, so that they keep up with the code that they call, and are linted.
    file(GLOB all CONFIGURE_DEPENDS *.c)
    add_library(fuzzers OBJECT ${all})
    target_link_libraries(fuzzers PRIVATE stackline_core)
    return()
endif()

add_library(fuzz_support OBJECT fuzz.c mutator.c surroundings.c)
target_link_libraries(fuzz_support PUBLIC stackline_core)
target_link_options(fuzz_support INTERFACE
    -Wl,--wrap=open,--wrap=openat,--wrap=syscall,--wrap=clock_gettime,--wrap=fstat,--wrap=statx)
# libFuzzer calls these too, at times of its own.
set_source_files_properties(surroundings.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzz_support)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# A runtime's target reads images of processes, which take_NAME_image makes with the same code.
add_library(memory_image OBJECT memory_image.c)
target_link_libraries(memory_image PUBLIC stackline_core)
file(GLOB takers CONFIGURE_DEPENDS take_*_image.c)
foreach(source ${takers})
    string(REGEX REPLACE ".*/take_(.*)_image.c" "\\1" name ${source})
    add_library(${name}_image OBJECT ${name}_image.c)
    target_link_libraries(${name}_image PUBLIC stackline_core)
    target_link_libraries(fuzz_${name} PRIVATE ${name}_image memory_image)
    add_executable(take_${name}_image ${source})
    target_link_libraries(take_${name}_image PRIVATE ${name}_image memory_image)
endforeach()
