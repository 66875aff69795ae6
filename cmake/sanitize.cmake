# A JVM cannot load a sanitized agent, so a sanitized command may carry the agent of a plain build.
set(KILN_EMBED "" CACHE FILEPATH "The libkiln.so to put inside the command, instead of this build's")
if(KILN_EMBED)
  set_source_files_properties(src/cli/library.S PROPERTIES OBJECT_DEPENDS ${KILN_EMBED}
                              COMPILE_DEFINITIONS KILN_LIBRARY_FILE="${KILN_EMBED}")
endif()
