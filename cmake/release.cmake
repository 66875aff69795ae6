# With KILN_OLD_LIBC, the root of an old glibc, the agent is compiled and linked against that. The static command
# takes the compiler's own C library, so what they share is compiled twice.
set(KILN_OLD_LIBC "" CACHE PATH "The root of the C library to build the agent against")
set(KILN_LIBRARY_ROOT "" CACHE PATH "Where the other libraries are, if not in /")
if(NOT KILN_OLD_LIBC)
  add_library(kiln_agent_core ALIAS kiln_core)
  return()
endif()

get_target_property(shared_sources kiln_core SOURCES)
get_target_property(shared_libraries kiln_core LINK_LIBRARIES)
add_library(kiln_agent_core STATIC ${shared_sources})
target_link_libraries(kiln_agent_core PUBLIC ${shared_libraries})

# The kernel's headers stay the new ones: what a kernel lacks is found out at run time.
set(kernel_headers ${CMAKE_BINARY_DIR}/kernel_headers)
file(MAKE_DIRECTORY ${kernel_headers})
foreach(folder linux asm-generic ${CMAKE_LIBRARY_ARCHITECTURE}/asm)
  get_filename_component(name ${folder} NAME)
  file(CREATE_LINK ${KILN_LIBRARY_ROOT}/usr/include/${folder} ${kernel_headers}/${name} SYMBOLIC)
endforeach()
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include OUTPUT_VARIABLE compiler_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE)
# What is left out here would call functions that musl lacks.
target_compile_options(kiln_agent_core PUBLIC -nostdinc -U_FORTIFY_SOURCE -D__NO_STRING_INLINES
                       -isystem${compiler_headers}
                       -isystem${kernel_headers} -isystem${KILN_OLD_LIBC}/usr/include
                       -idirafter${KILN_LIBRARY_ROOT}/usr/include)
target_link_options(kiln_agent_core PUBLIC --sysroot=${KILN_OLD_LIBC} -B${KILN_OLD_LIBC}/usr/lib64
                    -L${KILN_OLD_LIBC}/usr/lib64 -Wl,-z,defs)
