# The extension. In a build folder, python/ becomes an importable package of links to the sources.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(_core MODULE ${extension_sources})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE ferrule ferrule_extension Python::Module m)
set(package ${PROJECT_BINARY_DIR}/python/ferrule)
set_target_properties(_core PROPERTIES PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS ferrule/*.py*)
  foreach(file IN LISTS modules ITEMS ${CMAKE_CURRENT_SOURCE_DIR}/ferrule/onnxruntime
                                      ${PROJECT_BINARY_DIR}/ferrule)
    get_filename_component(name ${file} NAME)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
  endforeach()
  return()
endif()

# The wheel's core has a name of its own, so that it and an installed one can share a process.
set_target_properties(ferrule PROPERTIES OUTPUT_NAME ferrule-python)
set_property(TARGET ferrule PROPERTY VERSION)
set_property(TARGET ferrule PROPERTY SOVERSION)
if(TARGET ferrule_video)
  set_property(TARGET ferrule_video PROPERTY VERSION)
  set_property(TARGET ferrule_video PROPERTY SOVERSION)
  set_property(TARGET ferrule_video PROPERTY NO_SONAME ON)
endif()
set_target_properties(_core ferrule_cli PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _core ferrule ferrule_cli ${libraries} ${plugins} DESTINATION ferrule)
