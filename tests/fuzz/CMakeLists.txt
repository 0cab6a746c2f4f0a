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

add_library(python_image OBJECT python_image.c)
target_link_libraries(python_image PUBLIC stackline_core)
target_link_libraries(fuzz_python PRIVATE python_image)
add_executable(take_python_image take_python_image.c)
target_link_libraries(take_python_image PRIVATE python_image)
