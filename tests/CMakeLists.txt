# The C tests. Those in lifetimes/ are plain programs; the rest need cmocka.

# The kernel checker needs no cmocka either, so that it can run wherever an instruction set is.
# It starts no thread, so ThreadSanitizer would find nothing in it.
if(NOT FERRULE_SANITIZE STREQUAL thread)
  file(GLOB checker_sources CONFIGURE_DEPENDS backend/cpu/*.c)
  add_executable(check_kernels ${checker_sources} support/process.c)
  target_include_directories(check_kernels PRIVATE .)
  target_link_libraries(check_kernels PRIVATE ferrule_objects)
  if(FERRULE_SANITIZE)
    set(sanitized_options --quick)
  endif()
  add_test(NAME backend.check_kernels COMMAND check_kernels ${sanitized_options})
endif()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

enable_language(CXX)
set(FERRULE_TEST_DEVICE cpu CACHE STRING "The device that ctest gives the lifetime programs")

if(TARGET ferrule_cuda)
  add_subdirectory(stand_in_gpu)
endif()

# Elsewhere the fuzz targets are only compiled, so that they cannot rot.
set(fuzz_targets model npy)
if(TARGET ferrule_serve)
  list(APPEND fuzz_targets request)
endif()
foreach(target IN LISTS fuzz_targets)
  if(FERRULE_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${target} fuzz/${target}.c)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${target} OBJECT fuzz/${target}.c)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE ferrule_objects)
endforeach()

if(TARGET fuzz_request)
  foreach(name array buffer classes elements json outline request response signature)
    target_sources(fuzz_request PRIVATE ${PROJECT_SOURCE_DIR}/src/serve/${name}.c)
  endforeach()
  target_link_libraries(fuzz_request PRIVATE PkgConfig::HTTP)
endif()

add_library(ferrule_probed SHARED support/probe.c)
target_include_directories(ferrule_probed PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferrule_probed PRIVATE ferrule_objects)
target_link_options(ferrule_probed PRIVATE ${core_link_options})

add_library(test_support STATIC support/fault_sweep.c support/harness.c support/models.c
                                support/process.c)
target_link_libraries(test_support PUBLIC ferrule_probed onnx_writer Threads::Threads m ${CMAKE_DL_LIBS})

# ThreadSanitizer would otherwise end a forked child that starts a thread, and pause at each exit.
# Tests load several copies of the library, each with its exported table.
set(sanitizer_settings "TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0:halt_on_error=1"
                       "ASAN_OPTIONS=detect_odr_violation=1")

file(GLOB lifetime_sources CONFIGURE_DEPENDS lifetimes/*.c)
if(NOT TARGET ferrule_video)
  list(FILTER lifetime_sources EXCLUDE REGEX /video.c$)
endif()
if(NOT TARGET ferrule_acl)
  list(FILTER lifetime_sources EXCLUDE REGEX "/compat[a-z_]*.c$")
endif()
if(NOT TARGET ferrule_media)
  list(FILTER lifetime_sources EXCLUDE REGEX /compat_media.c$)
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lifetime_sources})
foreach(source IN LISTS lifetime_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(lifetimes_${name} ${source})
  target_link_libraries(lifetimes_${name} PRIVATE test_support)
  add_dependencies(lifetimes_${name} ferrule)
  if(name MATCHES ^compat)
    target_link_libraries(lifetimes_${name} PRIVATE ferrule_acl_objects ferrule_hccl_objects
                                                    ferrule_paddle_objects)
  endif()
  if(name STREQUAL compat_onnxruntime)
    target_link_libraries(lifetimes_${name} PRIVATE ferrule_onnxruntime_objects)
  endif()
  if(name STREQUAL compat_media)
    target_link_libraries(lifetimes_${name} PRIVATE ferrule_media_objects ferrule_video_objects)
  endif()
  file(READ ${source} text)
  string(REGEX MATCHALL "[ (]CASE\\([a-z_]+" cases "${text}")
  list(TRANSFORM cases REPLACE ".CASE\\(" "")
  foreach(case IN LISTS cases)
    add_test(NAME ${name}.${case} COMMAND lifetimes_${name} ${FERRULE_TEST_DEVICE} ${case})
    set_tests_properties(${name}.${case} PROPERTIES SKIP_RETURN_CODE 77
                                                    ENVIRONMENT "${sanitizer_settings}")
  endforeach()
endforeach()
target_sources(lifetimes_orders PRIVATE lifetimes/static_destructor.cpp)
if(TARGET ferrule_video)
  target_link_libraries(lifetimes_video PRIVATE ferrule_video_objects)
  add_library(mock_ascend MODULE support/mock_ascend.c)
  target_link_libraries(mock_ascend PRIVATE PkgConfig::FFMPEG ${CMAKE_DL_LIBS})
  set_target_properties(mock_ascend PROPERTIES C_VISIBILITY_PRESET default)
endif()

if(TARGET ferrule_acl)
  # Only for the linter: tests/python/test_compat.py builds these against the installed files.
  set(compat ${PROJECT_SOURCE_DIR}/include/ferrule/compat)
  file(GLOB compat_programs CONFIGURE_DEPENDS compat/*.cpp)
  add_library(compat_programs OBJECT EXCLUDE_FROM_ALL ${compat_programs})
  target_include_directories(compat_programs PRIVATE ${compat}
                                                     ${compat}/acl ${compat}/acl/dvpp)
endif()

add_executable(list_operators ${PROJECT_SOURCE_DIR}/scripts/list_operators.c)
target_link_libraries(list_operators PRIVATE ferrule_objects)

add_test(NAME examples.hot_swap COMMAND hot_swap ${FERRULE_TEST_DEVICE})

find_library(CMOCKA cmocka)
if(NOT CMOCKA)
  message(WARNING "The unit tests are left out: install libcmocka-dev")
  return()
endif()
file(GLOB unit_sources CONFIGURE_DEPENDS base/*.c eager/*.c tensor/*.c)
foreach(source IN LISTS unit_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE ferrule_objects ${CMOCKA})
  add_test(NAME unit.${name} COMMAND ${name})
endforeach()
