# libkiln.so needs libc alone at run time: the rest is linked statically and hidden.
find_program(JAVAC javac HINTS $ENV{JAVA_HOME}/bin REQUIRED)
get_filename_component(jdk ${JAVAC} REALPATH)
get_filename_component(jdk ${jdk}/../.. ABSOLUTE)
find_library(IBERTY libiberty.a REQUIRED)
find_library(LZMA liblzma.a REQUIRED)

file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS src/agent/*.c)
add_library(kiln_agent STATIC ${agent_sources})
target_include_directories(kiln_agent SYSTEM PUBLIC ${jdk}/include ${jdk}/include/linux)
target_link_libraries(kiln_agent PUBLIC kiln_core ${IBERTY} ${LZMA} pthread dl rt)
