# The "wheel" component, for builds that pip makes: all that `cmake --install` gives, and the shared
# libraries that the program needs.
if(NOT TARGET stackline_python)
    message(FATAL_ERROR "The Python package needs Python.h. See tools/packages/build.txt.")
endif()

install(CODE "
    set(python \"${SYSTEM_PYTHON}\")
    set(build \"${PROJECT_BINARY_DIR}\")
    set(data \"${SKBUILD_DATA_DIR}\")
    set(scripts \"${SKBUILD_SCRIPTS_DIR}\")
    include(\"${PROJECT_SOURCE_DIR}/packaging/fill_wheel.cmake\")"
    COMPONENT wheel EXCLUDE_FROM_ALL)
