# Installs `build` into a wheel's `data` and `scripts` folders. Run by cmake/wheel.cmake.
execute_process(COMMAND ${CMAKE_COMMAND} --install ${build} --prefix ${data} --strip
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${data}/bin/stackline ${scripts}/stackline)
file(REMOVE_RECURSE ${data}/bin)
execute_process(COMMAND ${python} ${CMAKE_CURRENT_LIST_DIR}/libraries.py carry ${build} ${data}
    COMMAND_ERROR_IS_FATAL ANY)
