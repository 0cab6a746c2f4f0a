# The library that `record --memory` preloads. It names no C library and no symbol's version, so
# that one build loads on any glibc and on musl.
file(GLOB heap_sources CONFIGURE_DEPENDS lib/heap/*.c)
add_library(stackline_heap MODULE ${heap_sources})
target_include_directories(stackline_heap PRIVATE lib)
# Its hooks count on tail calls in every kind of build.
target_compile_options(stackline_heap PRIVATE -O2 -fno-plt -fno-stack-protector -U_FORTIFY_SOURCE
    -fasynchronous-unwind-tables ${PROCESSOR_FREESTANDING_OPTIONS})
target_link_options(stackline_heap PRIVATE -nostdlib LINKER:-z,now,-z,nodelete)
set_target_properties(stackline_heap PROPERTIES OUTPUT_NAME stackline-heap
    C_VISIBILITY_PRESET hidden)
install(TARGETS stackline_heap DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackline)

# The recorder starts its command as the library starts any other.
set(heap_shared_sources lib/heap/environment.c lib/heap/program.c)
