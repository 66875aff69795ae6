# What scripts/install needs to know of a build folder, whose programs it may be unable to run.
target_link_options(kiln PRIVATE -Wl,-Map=${CMAKE_BINARY_DIR}/command.map)
target_link_options(kiln_library PRIVATE -Wl,-Map=${CMAKE_BINARY_DIR}/agent.map)
file(GENERATE OUTPUT facts.sh CONTENT "version=${PROJECT_VERSION}
machine=${CMAKE_SYSTEM_PROCESSOR}
objcopy='${CMAKE_OBJCOPY}'
library_root='${KILN_LIBRARY_ROOT}'
")
