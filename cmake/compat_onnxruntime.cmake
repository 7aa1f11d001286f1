# The drop-in for ONNX Runtime. Programs find it by the real one's file names, so it has a folder to
# itself.
file(GLOB_RECURSE onnxruntime_sources CONFIGURE_DEPENDS src/compat/onnxruntime/*.c)
add_library(ferrule_onnxruntime_objects OBJECT ${onnxruntime_sources})
target_link_libraries(ferrule_onnxruntime_objects PUBLIC ferrule_extension)
target_compile_definitions(ferrule_onnxruntime_objects PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")

# A program asks for the symbol version of the release that it was linked to. The loader wants a node
# of that name, and then takes a symbol that has no version.
set(onnxruntime_nodes ${PROJECT_BINARY_DIR}/onnxruntime.map)
block()
  set(nodes "VERS_1.0 {};\n")
  foreach(minor RANGE 48)
    foreach(patch RANGE 5)
      string(APPEND nodes "VERS_1.${minor}.${patch} {};\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${onnxruntime_nodes} CONTENT "${nodes}")
endblock()

# Makes the library whose file and soname are lib`name``suffix`.
function(add_onnxruntime target name suffix path_to_core)
  add_library(${target} SHARED $<TARGET_OBJECTS:ferrule_onnxruntime_objects>)
  target_link_libraries(${target} PRIVATE ferrule_extension ferrule)
  target_link_options(${target} PRIVATE ${core_link_options}
                                        LINKER:--version-script=${onnxruntime_nodes})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX ${suffix}
                        LIBRARY_OUTPUT_DIRECTORY ${onnxruntime_folder}
                        LINK_DEPENDS ${onnxruntime_nodes} INSTALL_RPATH ${path_to_core})
endfunction()

set(onnxruntime_folder ${PROJECT_BINARY_DIR}/onnxruntime)
# The wheel has it for python/onnxruntime-shim, under a name that no other library has.
if(SKBUILD)
  add_onnxruntime(ferrule_onnxruntime ferrule-onnxruntime .so "$ORIGIN")
  install(TARGETS ferrule_onnxruntime DESTINATION ferrule)
  return()
endif()

# Two files and no link: LD_PRELOAD keeps the real library out only if the soname is the one that the
# program asks for, and builds of ONNX Runtime have either.
set(onnxruntime_destination ${CMAKE_INSTALL_LIBDIR}/ferrule/onnxruntime)
add_onnxruntime(ferrule_onnxruntime onnxruntime .so.1 "$ORIGIN/../..")
add_onnxruntime(ferrule_onnxruntime_bare onnxruntime .so "$ORIGIN/../..")
install(TARGETS ferrule_onnxruntime ferrule_onnxruntime_bare
        LIBRARY DESTINATION ${onnxruntime_destination})

# Until 1.19, the soname held the whole version.
file(MAKE_DIRECTORY ${onnxruntime_folder})
foreach(release 0.0 1.0 1.1 1.2 2.0 3.0 3.1 4.0 5.1 5.2 5.3 6.0 7.0 7.1 7.2 8.0 8.1 8.2 9.0 9.1 10.0
                11.0 11.1 12.0 12.1 13.1 14.0 14.1 15.0 15.1 16.0 16.1 16.2 16.3 17.0 17.1 17.3 18.0
                18.1 18.2)
  set(link ${onnxruntime_folder}/libonnxruntime.so.1.${release})
  file(CREATE_LINK libonnxruntime.so.1 ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${onnxruntime_destination})
endforeach()
