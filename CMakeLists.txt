cmake_minimum_required(VERSION 3.21)
project(stackline VERSION 0.1.0 LANGUAGES C)

option(STACKLINE_WERROR "Treat warnings as errors" OFF)
option(STACKLINE_TESTS "Build the unit tests and the programs that tests and benchmarks run" OFF)
option(STACKLINE_SANITIZE "Build with AddressSanitizer and UBSan, and add the fuzzers (clang)" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-fsigned-char -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
    -Wvla -Wno-unused-parameter $<$<BOOL:${STACKLINE_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE STACKLINE_VERSION="${PROJECT_VERSION}")

include(GNUInstallDirs)
include(cmake/embed.cmake)
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libbpf>=1.1 libelf libdw libzstd liblzma libdeflate zlib)
pkg_check_modules(CURSES REQUIRED ncursesw)
find_library(IBERTY iberty REQUIRED)
find_library(ZYDIS Zydis REQUIRED)
find_library(CAPSTONE capstone REQUIRED) # Loaded on demand.
include(cmake/processor.cmake)

find_package(Threads REQUIRED)
include(cmake/zone.cmake)
include(cmake/zone_tools.cmake)
include(cmake/heap.cmake)
include(cmake/python.cmake)

# Everything but main(), so that the unit tests can link it. Each folder is one layer.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(arch/[^/]+/[^/]+|bpf/.*|cli/main\\.c)$")
file(GLOB processor_sources CONFIGURE_DEPENDS ${PROCESSOR_FOLDER}/*.c)
add_library(stackline_core STATIC ${sources} ${processor_sources}
    ${heap_shared_sources})
target_include_directories(stackline_core PUBLIC src lib)
target_include_directories(stackline_core SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(stackline_core PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CURSES_LINK_LIBRARIES} ${IBERTY} ${ZYDIS} m)
if(STACKLINE_SANITIZE)
    include(cmake/sanitize.cmake)
endif()
include(cmake/bpf.cmake)
include(cmake/viewer.cmake)
embed_files(stackline_core flamegraph_script viewer/flamegraph/flamegraph.js)

add_executable(stackline src/cli/main.c)
add_dependencies(stackline stackline_heap)
target_link_libraries(stackline PRIVATE stackline_core)
install(TARGETS stackline)
include(cmake/install.cmake)

if(STACKLINE_TESTS)
    add_subdirectory(tests)
endif()
