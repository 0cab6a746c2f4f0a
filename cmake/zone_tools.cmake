# What joins zones to other tools: the collector for ITT and NVTX, and the optional back ends.
file(GLOB collector_sources CONFIGURE_DEPENDS lib/itt_nvtx/*.c)
add_library(stackline_collector MODULE ${collector_sources})
target_include_directories(stackline_collector PRIVATE lib)
target_link_libraries(stackline_collector PRIVATE stackline_zone Threads::Threads)
# NVTX closes the library again when it lacks an extension, and pointers into it remain.
target_link_options(stackline_collector PRIVATE LINKER:-z,nodelete)
set_target_properties(stackline_collector PROPERTIES OUTPUT_NAME stackline-collector
    C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
install(TARGETS stackline_collector DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackline)

file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/stackline)
set_property(SOURCE src/base/own_library.c APPEND PROPERTY
    COMPILE_DEFINITIONS STACKLINE_LIBRARIES_FROM_BIN="${from_bin}")

option(STACKLINE_WITH_TRACY "Give libstackline a back end for Tracy" OFF)
if(STACKLINE_WITH_TRACY)
    find_path(TRACY_INCLUDE tracy/TracyC.h PATH_SUFFIXES tracy REQUIRED)
    find_library(TRACY_LIBRARY libTracyClient.so REQUIRED)
    file(REAL_PATH ${TRACY_LIBRARY} tracy_library) # With its version, since the API changes.
    target_sources(stackline_zone_objects PRIVATE lib/stackline/backend_tracy.c)
    target_include_directories(stackline_zone_objects SYSTEM PRIVATE ${TRACY_INCLUDE})
    target_compile_definitions(stackline_zone_objects PRIVATE STACKLINE_WITH_TRACY TRACY_ENABLE
        STACKLINE_TRACY_LIBRARY="${tracy_library}")
    # From 0.14 on, the client spells its options in a symbol, and one of them changes the C ABI.
    file(STRINGS ${tracy_library} tracy_options LIMIT_COUNT 1
        REGEX "^_ZN5tracy[0-9]+GetProfiler_CFG[A-Z0-9_]+Ev$")
    if(tracy_options)
        target_compile_definitions(stackline_zone_objects PRIVATE
            STACKLINE_TRACY_OPTIONS_SYMBOL="${tracy_options}")
    endif()
    if(tracy_options MATCHES "_OD1")
        target_compile_definitions(stackline_zone_objects PRIVATE TRACY_ON_DEMAND)
    endif()
    list(APPEND backend_libraries ${CMAKE_DL_LIBS})
endif()

option(STACKLINE_WITH_ITT "Give libstackline a back end for ITT, and so for VTune" OFF)
if(STACKLINE_WITH_ITT)
    find_path(ITT_INCLUDE ittnotify.h REQUIRED)
    find_library(ITT_LIBRARY libittnotify.a REQUIRED)
    target_sources(stackline_zone_objects PRIVATE lib/stackline/backend_itt.c)
    target_include_directories(stackline_zone_objects SYSTEM PRIVATE ${ITT_INCLUDE})
    target_compile_definitions(stackline_zone_objects PRIVATE STACKLINE_WITH_ITT)
    list(APPEND backend_libraries ${ITT_LIBRARY} ${CMAKE_DL_LIBS})
endif()
target_link_libraries(stackline_zone PRIVATE ${backend_libraries})
target_link_libraries(stackline_zone_static INTERFACE ${backend_libraries})
