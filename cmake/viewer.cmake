# Builds the viewer's page into the program, as `viewer_page`.
file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.js viewer/*.css viewer/*.html)
add_custom_command(OUTPUT viewer.html
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=viewer.html
        -P ${PROJECT_SOURCE_DIR}/cmake/join_page.cmake
    DEPENDS ${viewer_files} cmake/join_page.cmake
    VERBATIM)
embed_files(stackline_core viewer_page ${CMAKE_BINARY_DIR}/viewer.html)
