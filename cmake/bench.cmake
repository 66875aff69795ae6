# What the benchmarks need beside the product.
add_library(floor MODULE EXCLUDE_FROM_ALL bench/floor.c)
target_include_directories(floor SYSTEM PRIVATE $<TARGET_PROPERTY:kiln_agent,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
set_target_properties(floor PROPERTIES LIBRARY_OUTPUT_DIRECTORY bench)

add_custom_target(bench_tools DEPENDS floor)
