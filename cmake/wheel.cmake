# The "wheel" component, for builds that pip makes: all that `cmake --install` gives, and the shared
# libraries that the program needs. They stay files of their own, which the LGPL asks of some.
if(NOT TARGET stackline_python)
    message(FATAL_ERROR "The Python package needs Python.h. See tools/packages/build.txt.")
endif()
set_target_properties(stackline PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/stackline")
# Unlike RUNPATH, an RPATH also serves the libraries' own dependencies.
target_link_options(stackline PRIVATE LINKER:--disable-new-dtags)

install(CODE "
    set(build \"${PROJECT_BINARY_DIR}\")
    set(data \"${SKBUILD_DATA_DIR}\")
    set(scripts \"${SKBUILD_SCRIPTS_DIR}\")
    include(\"${PROJECT_SOURCE_DIR}/packaging/fill_wheel.cmake\")"
    COMPONENT wheel EXCLUDE_FROM_ALL)
