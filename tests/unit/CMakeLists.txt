# test_*.c are cmocka suites. tool_*.c expose one part of the code to the Python tests.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB programs CONFIGURE_DEPENDS test_*.c tool_*.c)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE stackline_core PkgConfig::CMOCKA)
endforeach()
