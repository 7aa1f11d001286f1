# The core library, shared and static.
set(core_patterns base tensor graph ops passes formats backend/cpu runtime)
list(TRANSFORM core_patterns REPLACE "(.+)" "src/\\1/*.c")
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${core_patterns})

add_library(ferrule_objects OBJECT ${core_sources})
target_include_directories(ferrule_objects PUBLIC include src)
target_compile_definitions(ferrule_objects PUBLIC FERRULE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule_objects PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

add_library(ferrule SHARED $<TARGET_OBJECTS:ferrule_objects>)
target_link_libraries(ferrule PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(ferrule PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
