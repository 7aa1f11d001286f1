# The drop-in for both versions of Ascend's media interface. It stands on the video library.
if(TARGET ferrule_video)
  add_part(media SHARED compat/media)
  target_include_directories(ferrule_media_objects PUBLIC include/ferrule/compat)
  target_link_libraries(ferrule_media PRIVATE ferrule_acl ferrule_video)
  set_property(TARGET ferrule_media PROPERTY VERSION)
  set_property(TARGET ferrule_media PROPERTY SOVERSION)
  set_target_properties(ferrule_media PROPERTIES OUTPUT_NAME acl_dvpp
                                                 INSTALL_RPATH "$ORIGIN:$ORIGIN/../..")
  install(TARGETS ferrule_media LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/ferrule/compat)
  add_compat_aliases(media acl_dvpp_mpi)
endif()
