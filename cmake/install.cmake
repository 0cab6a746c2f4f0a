# What is installed beside the program and the libraries. See docs/install.md.

# The man page and the completions come from the tables of options, which a helper writes out. They
# are the same on every processor, so a cross build runs the helper under
# CMAKE_CROSSCOMPILING_EMULATOR, or takes the file from a native build of the same source.
set(STACKLINE_COMMANDS_JSON "" CACHE FILEPATH "For a cross build: commands.json of a native one")
set(commands_json ${STACKLINE_COMMANDS_JSON})
if(NOT commands_json)
    if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
        message(FATAL_ERROR "To make the man page, a cross build needs "
            "CMAKE_CROSSCOMPILING_EMULATOR or STACKLINE_COMMANDS_JSON; see docs/install.md.")
    endif()
    set(commands_json ${PROJECT_BINARY_DIR}/commands.json)
    add_executable(describe_commands EXCLUDE_FROM_ALL packaging/manual/describe.c)
    target_link_libraries(describe_commands PRIVATE stackline_core)
    add_custom_command(OUTPUT ${commands_json}
        COMMAND describe_commands commands.json # An emulator has another root.
        DEPENDS describe_commands
        VERBATIM)
endif()

set(manual ${PROJECT_BINARY_DIR}/manual)
file(GLOB manual_sources CONFIGURE_DEPENDS packaging/manual/*.py packaging/manual/*.in)
add_custom_command(
    OUTPUT ${manual}/stackline.1 ${manual}/stackline.bash ${manual}/_stackline
        ${manual}/stackline.fish
    COMMAND ${SYSTEM_PYTHON} -B ${PROJECT_SOURCE_DIR}/packaging/manual/make.py
        ${commands_json} ${manual}
    DEPENDS ${commands_json} ${manual_sources}
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/stackline.1)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(stackline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/stackline-config-version.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stackline)

set(share ${CMAKE_INSTALL_DATADIR})
install(FILES ${manual}/stackline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/stackline.bash DESTINATION ${share}/bash-completion/completions
    RENAME stackline)
install(FILES ${manual}/_stackline DESTINATION ${share}/zsh/site-functions)
install(FILES ${manual}/stackline.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md LICENSE packaging/NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# A package puts there the libraries that it carries. Unlike RUNPATH, an RPATH also serves the
# libraries' own dependencies.
set_target_properties(stackline PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/stackline")
target_link_options(stackline PRIVATE LINKER:--disable-new-dtags)

# For the scripts of packaging/.
file(WRITE ${PROJECT_BINARY_DIR}/package.txt "version=${PROJECT_VERSION}
processor=${CMAKE_SYSTEM_PROCESSOR}
compiler=${CMAKE_C_COMPILER}
sysroot=${CMAKE_SYSROOT}
on_demand=${CAPSTONE}
")

if(SKBUILD)
    include(cmake/wheel.cmake)
endif()
