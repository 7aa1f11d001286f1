# The drop-in libraries. They install in folders of their own, so that they never shadow a real SDK.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Makes lib`file`.so from src/compat/`name`. It also links the libraries that `flags` names.
function(add_compat name file stack flags)
  add_part(${name} SHARED compat/${name})
  target_include_directories(ferrule_${name}_objects PUBLIC include/ferrule/compat)
  target_compile_definitions(ferrule_${name}_objects PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
  # The vendors' own have no version in their names.
  set_property(TARGET ferrule_${name} PROPERTY VERSION)
  set_property(TARGET ferrule_${name} PROPERTY SOVERSION)
  set_target_properties(ferrule_${name} PROPERTIES OUTPUT_NAME ${file}
                                                   INSTALL_RPATH "$ORIGIN:$ORIGIN/../..")
  configure_file(cmake/ferrule-compat.pc.in ferrule-${name}.pc @ONLY)
  install(TARGETS ferrule_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/ferrule/compat)
  install(FILES ${PROJECT_BINARY_DIR}/ferrule-${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Gives the library `name` the other file names that build files ask for. Links keep one copy of its
# state in a program that names several.
function(add_compat_aliases name)
  foreach(alias IN LISTS ARGN)
    set(link ${PROJECT_BINARY_DIR}/lib${alias}.so)
    add_custom_command(TARGET ferrule_${name} POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                       $<TARGET_FILE_NAME:ferrule_${name}> ${link})
    install(FILES ${link} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ferrule/compat)
  endforeach()
endfunction()

# Some programs name a header without its folder.
block()
  set(more_includes " -I\${includedir}/acl -I\${includedir}/acl/dvpp")
  if(TARGET ferrule_video)
    set(media_flags " -lacl_dvpp")
  endif()
  add_compat(acl ascendcl AscendCL "${media_flags}")
endblock()
add_compat_aliases(acl acl_rt acl_op_compiler acl_cblas opapi nnopbase)
add_compat(hccl hccl HCCL " -lascendcl")
target_link_libraries(ferrule_hccl PRIVATE ferrule_acl)
include(cmake/compat_hccl.cmake)
include(cmake/compat_paddle.cmake)
include(cmake/compat_media.cmake)
