# The Python package. The build leaves it importable in build/python. It is installed only on request,
# with `cmake --install build --component python --prefix SITE_PACKAGES`.
set(package ${PROJECT_BINARY_DIR}/python/stackline)
file(GLOB python_sources CONFIGURE_DEPENDS python/stackline/*.py python/stackline/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS python_sources)
    configure_file(${source} ${package} COPYONLY)
endforeach()
install(FILES ${python_sources} DESTINATION stackline COMPONENT python EXCLUDE_FROM_ALL)

# The pytest plugin stands apart, so that a run without --stackline loads nothing else of ours. pytest
# finds it by an entry point, which a wheel gets from pyproject.toml.
configure_file(python/pytest_stackline.py python/ COPYONLY)
install(FILES python/pytest_stackline.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
if(NOT SKBUILD)
    set(metadata ${PROJECT_BINARY_DIR}/python/stackline-${PROJECT_VERSION}.dist-info)
    file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: stackline\nVersion: ${PROJECT_VERSION}\n")
    file(WRITE ${metadata}/entry_points.txt "[pytest11]\nstackline = pytest_stackline\n")
    install(DIRECTORY ${metadata} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endif()

# The extension uses only what no release has changed, so the headers of any CPython from 3.9 on will do.
pkg_check_modules(PYTHON QUIET python3>=3.9)
find_path(STACKLINE_PYTHON_INCLUDE Python.h HINTS ${PYTHON_INCLUDE_DIRS} NO_DEFAULT_PATH
    DOC "The folder of Python.h")
if(NOT STACKLINE_PYTHON_INCLUDE)
    message(WARNING "No Python.h, so the Python package will do nothing. Set STACKLINE_PYTHON_INCLUDE.")
    return()
endif()

file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(stackline_python MODULE ${native_sources})
target_include_directories(stackline_python PRIVATE lib)
target_include_directories(stackline_python SYSTEM PRIVATE ${STACKLINE_PYTHON_INCLUDE})
target_compile_options(stackline_python PRIVATE -fno-plt)
# The shared library, so that native code in the same process nests its zones with Python's.
target_link_libraries(stackline_python PRIVATE stackline_zone Threads::Threads)
set_target_properties(stackline_python PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
    C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN")
install(TARGETS stackline_python DESTINATION stackline COMPONENT python EXCLUDE_FROM_ALL)
install(FILES $<TARGET_FILE:stackline_zone> RENAME $<TARGET_SONAME_FILE_NAME:stackline_zone>
    DESTINATION stackline COMPONENT python EXCLUDE_FROM_ALL)
