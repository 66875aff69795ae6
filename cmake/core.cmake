# What the agent and the command share. Each links only the objects that it calls.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     src/base/*.c src/options/*.c src/profile/*.c src/formats/*.c)
add_library(kiln_core STATIC ${core_sources})
target_link_libraries(kiln_core PUBLIC m)
