# Installs `build` into a wheel's `data` and `scripts` folders. Run by cmake/wheel.cmake.
execute_process(COMMAND ${CMAKE_COMMAND} --install ${build} --prefix ${data} --strip
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${data}/bin/stackline ${scripts}/stackline)
file(REMOVE_RECURSE ${data}/bin)

# All but the C library's own parts.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${build}/stackline RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s)\\.so")
file(MAKE_DIRECTORY ${data}/lib/stackline)
set(originals "")
foreach(library IN LISTS libraries)
    get_filename_component(name ${library} NAME)
    file(REAL_PATH ${library} original)
    configure_file(${original} ${data}/lib/stackline/${name} COPYONLY)
    list(APPEND originals ${original})
endforeach()

execute_process(
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/licenses.sh ${data}/share/doc/stackline/licenses ${originals}
    COMMAND_ERROR_IS_FATAL ANY)
