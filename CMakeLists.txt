cmake_minimum_required(VERSION 3.25)

file(STRINGS include/ferrule/library.h version_lines REGEX "^#define FRL_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_numbers "${version_lines}")
list(JOIN version_numbers "." version)
project(ferrule VERSION ${version} LANGUAGES C
        DESCRIPTION "A neural-network inference runtime for programs that stay up")

option(FERRULE_CUDA "Build the CUDA plug-in, if the toolkit is there" ON)
option(FERRULE_PYTHON "Build the Python extension" OFF)
option(FERRULE_EXAMPLES "Build the examples" OFF)
option(FERRULE_TESTS "Build the examples, the C tests and the C benchmarks" OFF)
option(FERRULE_WERROR "Treat warnings as errors" OFF)
set(FERRULE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Every program lies beside the library, and so finds the plug-ins.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/core.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(ferrule_cli ${cli_sources})
target_link_libraries(ferrule_cli PRIVATE ferrule m)
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)

if(FERRULE_CUDA)
  include(cmake/cuda.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(FERRULE_PYTHON)
  add_subdirectory(python)
endif()
if(FERRULE_EXAMPLES OR FERRULE_TESTS)
  add_subdirectory(examples)
endif()
if(FERRULE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
