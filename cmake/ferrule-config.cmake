# Defines ferrule::ferrule (shared) and ferrule::ferrule_static; and ferrule::ferrule_video, if built.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/ferrule-targets.cmake")
