# embed_files(TARGET SYMBOL FILE...) gives TARGET the files' contents, one after another, as
#
#     extern const struct bytes SYMBOL;
#
# A NUL follows them, which the size leaves out. The files may be generated during the build.
function(embed_files target symbol)
    set(paths "")
    set(directives "")
    foreach(file IN LISTS ARGN)
        get_filename_component(path "${file}" ABSOLUTE)
        list(APPEND paths "${path}")
        string(APPEND directives "        \".incbin \\\"${path}\\\"\\n\"\n")
    endforeach()

    set(source "${CMAKE_BINARY_DIR}/embedded/${symbol}.c")
    file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        ".L@symbol@_start:\n"
@directives@        ".L@symbol@_end:\n"
        ".byte 0\n"
        ".popsection\n"
        ".pushsection .data.rel.ro, \"aw\"\n"
        ".balign 8\n"
        ".globl @symbol@\n"
        ".hidden @symbol@\n"
        "@symbol@: .quad .L@symbol@_start, .L@symbol@_end - .L@symbol@_start\n"
        ".popsection\n");
]])
    # Link-time optimisation does not see symbols that assembly defines.
    set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${paths}"
        COMPILE_OPTIONS -fno-lto)
    target_sources(${target} PRIVATE "${source}")
endfunction()
