# Joins a page, its style sheets and its JavaScript modules into one file, with no Node.
#
#     cmake -DFOLDER=viewer -DOUTPUT=viewer.html -P join_page.cmake
#
# FOLDER holds page.html, the style sheets, guard.js, and main.js with what it imports. Each module keeps a scope of
# its own. Modules may use `import { a, b } from "./name.js"` and `export` before a declaration, and
# may not import each other in a circle.
cmake_minimum_required(VERSION 3.20)

# Appends the module to `script`, after those that it imports.
function(add_module name)
    if(name IN_LIST importers)
        message(FATAL_ERROR "${name}.js is imported in a circle: ${importers}")
    elseif(name IN_LIST added)
        return()
    endif()
    list(APPEND importers ${name})
    file(READ "${FOLDER}/${name}.js" text)
    string(PREPEND text "\n")

    set(import "\nimport ({[^}]*}) from \"\\./([a-z_]+)\\.js\"")
    string(REGEX MATCHALL "${import}" imports "${text}")
    foreach(statement IN LISTS imports)
        string(REGEX REPLACE "${import}" "\\2" imported "${statement}")
        add_module(${imported})
    endforeach()

    set(export "\nexport (async function|function|class|const) ([A-Za-z0-9_]+)")
    string(REGEX MATCHALL "${export}" exports "${text}")
    list(TRANSFORM exports REPLACE "${export}" "\\2")
    list(JOIN exports ", " exports)
    string(REGEX REPLACE "${import}" "\nconst \\1 = module_\\2" text "${text}")
    string(REGEX REPLACE "${export}" "\n\\1 \\2" text "${text}")
    if(text MATCHES "\n(import|export) |</script|<!--")
        message(FATAL_ERROR "${name}.js: cannot join \"${CMAKE_MATCH_0}\"")
    endif()

    set(script "${script}const module_${name} = (() => {${text}return { ${exports} };\n})();\n"
        PARENT_SCOPE)
    set(added ${added} ${name} PARENT_SCOPE)
endfunction()

# The SHA-256 of the text in base64, by which the page's security policy allows its script.
function(policy_hash text result)
    set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
    string(SHA256 hex "${text}")
    set(encoded "")
    foreach(at RANGE 0 63 3)
        string(SUBSTRING "${hex}00" ${at} 3 twelve_bits)
        foreach(part "/ 64" "% 64")
            math(EXPR value "0x${twelve_bits} ${part}")
            string(SUBSTRING "${digits}" ${value} 1 digit)
            string(APPEND encoded "${digit}")
        endforeach()
    endforeach()
    string(SUBSTRING "${encoded}" 0 43 encoded)
    set(${result} "${encoded}=" PARENT_SCOPE)
endfunction()

add_module(main)
policy_hash("${script}" script_hash)
file(READ "${FOLDER}/guard.js" guard)
policy_hash("${guard}" guard_hash)
file(READ "${FOLDER}/theme.css" theme)
file(READ "${FOLDER}/layout.css" layout)
file(READ "${FOLDER}/tables.css" tables)
set(style "${theme}${layout}${tables}")
file(READ "${FOLDER}/page.html" page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE "${OUTPUT}" "${page}")
