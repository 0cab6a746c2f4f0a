# libstackline, shared and static, from one set of objects. It depends on libc alone.
set(zone_abi_version 1)
set(zone_sources backend_counts.c block.c counts_report.c event.c index.c instant.c label.c library.c
    region.c ring.c task.c thread.c)
list(TRANSFORM zone_sources PREPEND ${PROJECT_SOURCE_DIR}/lib/stackline/)
set(zone_version_script ${PROJECT_SOURCE_DIR}/lib/stackline/stackline.map)

add_library(stackline_zone_objects OBJECT ${zone_sources})
target_include_directories(stackline_zone_objects PRIVATE lib include)
target_compile_options(stackline_zone_objects PRIVATE -fno-semantic-interposition -fno-plt)
set_target_properties(stackline_zone_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Threads call into the library when they exit, so whatever holds it is never unloaded.
add_library(stackline_zone SHARED $<TARGET_OBJECTS:stackline_zone_objects>)
target_link_options(stackline_zone PRIVATE LINKER:--version-script=${zone_version_script}
    LINKER:-z,nodelete LINKER:-z,now LINKER:-Bsymbolic-functions)
set_target_properties(stackline_zone PROPERTIES LINK_DEPENDS ${zone_version_script}
    VERSION ${zone_abi_version}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
    SOVERSION ${zone_abi_version} EXPORT_NAME stackline)

add_library(stackline_zone_static STATIC $<TARGET_OBJECTS:stackline_zone_objects>)
target_link_options(stackline_zone_static INTERFACE LINKER:-z,nodelete)
set_target_properties(stackline_zone_static PROPERTIES EXPORT_NAME static)

foreach(library stackline_zone stackline_zone_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME stackline)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PUBLIC ${CMAKE_THREAD_LIBS_INIT})
endforeach()

# Its paths start from its own folder, so that it holds for any prefix.
file(RELATIVE_PATH zone_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH zone_includes ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH zone_libraries ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
string(REGEX REPLACE "/$" "" zone_prefix "${zone_prefix}")
file(CONFIGURE OUTPUT stackline.pc @ONLY CONTENT [[
prefix=${pcfiledir}/@zone_prefix@
includedir=${prefix}/@zone_includes@
libdir=${prefix}/@zone_libraries@

Name: stackline
Description: Zones, marks, counters and labels for the stackline profiler
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lstackline
Libs.private: -pthread -Wl,-z,nodelete
]])

install(TARGETS stackline_zone stackline_zone_static EXPORT stackline)
install(EXPORT stackline NAMESPACE stackline:: FILE stackline-config.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stackline)
install(FILES include/stackline.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/stackline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
