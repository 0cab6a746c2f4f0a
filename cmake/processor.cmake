# Picks the folder of src/arch that is compiled, and what it needs.
set(PROCESSOR_FOLDER ${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR})
if(NOT EXISTS ${PROCESSOR_FOLDER}/processor.cmake)
    message(FATAL_ERROR
        "stackline has not been ported to ${CMAKE_SYSTEM_PROCESSOR}: see docs/adding-a-processor.md")
endif()
include(${PROCESSOR_FOLDER}/processor.cmake)
