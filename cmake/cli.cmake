# The command is one file that runs anywhere: linked statically, with the agent inside it.
find_library(PCRE2 libpcre2-8.a REQUIRED)

file(GLOB command_sources CONFIGURE_DEPENDS src/commands/*.c)
add_library(kiln_commands STATIC ${command_sources})
target_link_libraries(kiln_commands PUBLIC kiln_core ${PCRE2})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(kiln_cli STATIC ${cli_sources})
target_link_libraries(kiln_cli PUBLIC kiln_commands)

# Without debug information, since the copy is written out at every first attach.
set(embedded ${CMAKE_BINARY_DIR}/embedded_library.so)
add_custom_command(OUTPUT ${embedded} DEPENDS kiln_library VERBATIM
                   COMMAND ${CMAKE_OBJCOPY} --strip-debug $<TARGET_FILE:kiln_library> ${embedded})
set_source_files_properties(src/cli/library.S PROPERTIES OBJECT_DEPENDS ${embedded}
                            COMPILE_DEFINITIONS KILN_LIBRARY_FILE="${embedded}")

add_executable(kiln src/cli/main.c src/cli/library.S)
target_link_libraries(kiln PRIVATE kiln_cli)
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
if(NOT KILN_SANITIZE)
  target_link_options(kiln PRIVATE -static-pie)
endif()

# async-profiler's names for the command and the library.
add_custom_command(TARGET kiln POST_BUILD VERBATIM
                   COMMAND ${CMAKE_SOURCE_DIR}/scripts/compat-links ${CMAKE_BINARY_DIR}/compat ..)
