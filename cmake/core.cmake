# The core library, shared and static.
set(core_patterns base tensor graph ops passes formats backend/cpu program plan run api eager comm)
list(TRANSFORM core_patterns REPLACE "(.+)" "src/\\1/*.c")
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${core_patterns})
list(FILTER core_sources EXCLUDE REGEX "/src/comm/mpi/")
list(APPEND core_sources src/extension/table.c)
set(vector_sources ${core_sources})
list(FILTER vector_sources INCLUDE REGEX "\\.isa\\.c$")
list(REMOVE_ITEM core_sources ${vector_sources})

# Only these files get wider instructions, and the core calls them only if the CPU has those.
set(kernel_folder ${PROJECT_SOURCE_DIR}/src/backend/cpu/kernels)
function(kernel_options pattern)
  file(GLOB sources ${kernel_folder}/${pattern}.c)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${ARGN})
endfunction()
set(instruction_sets PORTABLE)
set(AVX2_options -mavx2 -mfma -mf16c)
set(AVX512_options ${AVX2_options} -mavx512f -mavx512bw -mavx512vl -mavx512dq)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets AVX2 AVX512)
  kernel_options(avx2* ${AVX2_options})
  kernel_options(avx512* ${AVX512_options})
  kernel_options(avx512_vnni -mavx512vnni)
  kernel_options(avx512_depthwise -mavx512vnni)
  kernel_options(avx512_bfloat16 -mavx512bf16)
else()
  list(FILTER core_sources EXCLUDE REGEX "/kernels/avx[^/]*$")
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND instruction_sets NEON)
  kernel_options(neon_dotprod -march=armv8.2-a+dotprod)
else()
  list(FILTER core_sources EXCLUDE REGEX "/kernels/neon[^/]*$")
endif()

# A file *.isa.c is compiled once for each instruction set.
foreach(set IN LISTS instruction_sets)
  foreach(source IN LISTS vector_sources)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${source})
    set(variant ${PROJECT_BINARY_DIR}/${set}/${name})
    file(CONFIGURE OUTPUT ${variant}
         CONTENT "#define FOR_${set}\n#include \"${name}\" /* NOLINT(bugprone-suspicious-include) */\n")
    set_property(SOURCE ${variant} PROPERTY COMPILE_OPTIONS ${${set}_options})
    list(APPEND core_sources ${variant})
  endforeach()
endforeach()

set(core_libraries Threads::Threads m ${CMAKE_DL_LIBS})
if(FERRULE_JSON)
  find_path(JANSSON_INCLUDE jansson.h)
  find_library(JANSSON_LIBRARY jansson)
endif()
if(FERRULE_JSON AND JANSSON_INCLUDE AND JANSSON_LIBRARY)
  list(APPEND core_libraries ${JANSSON_LIBRARY})
  set(pkgconfig_jansson " -ljansson")
  set_source_files_properties(src/formats/paddle/json.c PROPERTIES
                              COMPILE_DEFINITIONS FERRULE_JANSSON INCLUDE_DIRECTORIES ${JANSSON_INCLUDE})
elseif(FERRULE_JSON)
  report_left_out("No Paddle 3 programs: they need libjansson-dev")
endif()

add_library(ferrule_objects OBJECT ${core_sources})
target_include_directories(ferrule_objects PUBLIC include src)
target_compile_definitions(ferrule_objects PUBLIC FERRULE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule_objects PUBLIC ${core_libraries})

# nodelete: worker threads and fork handlers must never outlive the code that they run.
# Bsymbolic: with two copies in a process, each calls its own functions.
set(core_link_options LINKER:-z,nodelete LINKER:-Bsymbolic-functions LINKER:--gc-sections)
add_library(ferrule SHARED $<TARGET_OBJECTS:ferrule_objects>)
target_link_libraries(ferrule PRIVATE ${core_libraries})
target_link_options(ferrule PRIVATE ${core_link_options})
set_target_properties(ferrule PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})

# The archive is one object whose internal names are local, so that none can clash with the host's.
set(whole_object ${PROJECT_BINARY_DIR}/ferrule.o)
add_custom_command(
  OUTPUT ${whole_object}
  COMMAND ${CMAKE_LINKER} -r -o ${whole_object} $<TARGET_OBJECTS:ferrule_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole_object}
  DEPENDS ferrule_objects $<TARGET_OBJECTS:ferrule_objects>
  COMMAND_EXPAND_LISTS)
add_library(ferrule_static STATIC ${whole_object})
target_link_libraries(ferrule_static INTERFACE ${core_libraries})
set_target_properties(ferrule_static PROPERTIES OUTPUT_NAME ferrule LINKER_LANGUAGE C)

foreach(library ferrule ferrule_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(ferrule::${library} ALIAS ${library})
endforeach()
