# What is installed beside the program and the libraries. See docs/install.md.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)

set(manual ${PROJECT_BINARY_DIR}/manual)
file(GLOB manual_sources CONFIGURE_DEPENDS packaging/manual/*.py packaging/manual/*.in)
add_custom_command(
    OUTPUT ${manual}/stackline.1 ${manual}/stackline.bash ${manual}/_stackline
        ${manual}/stackline.fish
    COMMAND ${SYSTEM_PYTHON} -B ${PROJECT_SOURCE_DIR}/packaging/manual/make.py
        $<TARGET_FILE:stackline> ${manual}
    DEPENDS stackline ${manual_sources}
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

if(SKBUILD)
    include(cmake/wheel.cmake)
endif()
