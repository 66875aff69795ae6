# What the benchmarks need beside the product.
foreach(name floor pairs)
  add_library(${name} MODULE EXCLUDE_FROM_ALL bench/${name}.c)
  target_include_directories(${name} SYSTEM PRIVATE $<TARGET_PROPERTY:kiln_agent,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY bench)
endforeach()

# Linked as the command is, so that the two start equally fast.
add_executable(attach EXCLUDE_FROM_ALL bench/attach.c)
target_link_libraries(attach PRIVATE kiln_cli)
if(NOT KILN_SANITIZE)
  target_link_options(attach PRIVATE -static-pie)
endif()
set_target_properties(attach PROPERTIES RUNTIME_OUTPUT_DIRECTORY bench)

add_custom_target(bench_tools DEPENDS floor pairs attach)
