# What is installed. Nothing records the prefix, so `cmake --install --prefix` and moving both work.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(ferrule_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
configure_file(cmake/ferrule.pc.in ferrule.pc @ONLY)
write_basic_package_version_file(ferrule-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS ferrule ferrule_static ${libraries} EXPORT ferrule-targets)
install(TARGETS ferrule_cli)
install(TARGETS ${plugins} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ferrule TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(EXPORT ferrule-targets NAMESPACE ferrule:: DESTINATION ${package_folder})
install(FILES cmake/ferrule-config.cmake ${PROJECT_BINARY_DIR}/ferrule-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/ferrule.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(TARGET ferrule_video)
  configure_file(cmake/ferrule-video.pc.in ferrule-video.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ferrule-video.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
install(FILES LICENSE TYPE DOC)
