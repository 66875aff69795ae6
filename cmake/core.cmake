# What the agent and the command share. Each links only the objects that it calls.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     src/base/*.c src/options/*.c src/profile/*.c src/analysis/*.c src/formats/*.c)
add_library(kiln_core STATIC ${core_sources})
target_link_libraries(kiln_core PUBLIC m pthread)

# The agent calls no reader, so of these it can take only zlib.
foreach(library z lz4 zstd yajl_s)
  find_library(STATIC_${library} lib${library}.a REQUIRED)
  target_link_libraries(kiln_core PUBLIC ${STATIC_${library}})
endforeach()
