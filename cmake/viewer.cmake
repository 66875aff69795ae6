# The page of viewer/, bundled and compiled into kiln_core.
find_program(ESBUILD esbuild REQUIRED)
file(GLOB_RECURSE viewer_scripts CONFIGURE_DEPENDS viewer/src/*.ts)
file(GLOB viewer_sources CONFIGURE_DEPENDS viewer/*.css viewer/*.html viewer/tsconfig.json)
set(viewer_page ${CMAKE_BINARY_DIR}/generated/viewer_page.c)
add_custom_command(
  OUTPUT ${viewer_page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${ESBUILD} -DVIEWER=${CMAKE_SOURCE_DIR}/viewer -DOUTPUT=${viewer_page}
          -P ${CMAKE_SOURCE_DIR}/cmake/viewer_bundle.cmake
  DEPENDS ${viewer_scripts} ${viewer_sources} cmake/viewer_bundle.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)
target_sources(kiln_core PRIVATE ${viewer_page})
