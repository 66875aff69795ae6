# kiln.jar: the Java API, with the agent inside it.
set(tree ${CMAKE_BINARY_DIR}/jar_tree)
set(jar ${CMAKE_BINARY_DIR}/jar/kiln.jar)
configure_file(java/MANIFEST.MF.in ${tree}/META-INF/MANIFEST.MF)
configure_file(java/pom.xml.in ${tree}/META-INF/maven/kiln/kiln/pom.xml)
configure_file(java/pom.xml.in jar/kiln.pom)
configure_file(LICENSE ${tree}/META-INF/LICENSE COPYONLY)
configure_file(THIRD_PARTY.md ${tree}/META-INF/THIRD_PARTY.md COPYONLY)
# The agent links libiberty, whose licence must go with it.
find_file(LGPL_TEXT LGPL-2.1 PATHS /usr/share/common-licenses NO_CMAKE_FIND_ROOT_PATH)
if(LGPL_TEXT)
  configure_file(${LGPL_TEXT} ${tree}/META-INF/LGPL-2.1 COPYONLY)
  set(lgpl META-INF/LGPL-2.1)
endif()

# JDK 8, which has no modules, has no --release either.
if(EXISTS ${jdk}/lib/modules)
  set(release --release 8)
endif()
file(GLOB java_sources CONFIGURE_DEPENDS java/kiln/*.java)
add_custom_command(OUTPUT ${tree}/kiln/Kiln.class DEPENDS ${java_sources} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E rm -rf ${tree}/kiln
                   COMMAND ${JAVAC} -J-XX:TieredStopAtLevel=1 ${release} -Xlint:-options -g -d ${tree} ${java_sources})

# As os.name and os.arch spell it.
string(REPLACE x86_64 amd64 platform Linux-${CMAKE_SYSTEM_PROCESSOR})
add_custom_command(OUTPUT ${jar} WORKING_DIRECTORY ${tree} VERBATIM
                   DEPENDS kiln_library ${tree}/kiln/Kiln.class ${tree}/META-INF/MANIFEST.MF ${CMAKE_BINARY_DIR}/jar/kiln.pom
                           ${tree}/META-INF/THIRD_PARTY.md
                   COMMAND ${CMAKE_COMMAND} -E make_directory kiln/${platform}
                   COMMAND ${CMAKE_OBJCOPY} --strip-debug $<TARGET_FILE:kiln_library> kiln/${platform}/libkiln.so
                   COMMAND ${CMAKE_COMMAND} -E tar cf ${jar} --format=zip META-INF/MANIFEST.MF META-INF/LICENSE
                           META-INF/THIRD_PARTY.md ${lgpl} META-INF/maven kiln)
add_custom_target(kiln_jar ALL DEPENDS ${jar})
