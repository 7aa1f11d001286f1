# The CUDA plug-in, built where nvcc and the cuBLASLt and cuDNN headers are. It links none of
# NVIDIA's libraries: it loads them when a GPU is opened.
set(FERRULE_CUDA_ARCHITECTURES "" CACHE STRING
    "GPUs to compile for, such as 80;90; by default each family that nvcc knows")

find_program(FERRULE_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
get_filename_component(cuda_root "${FERRULE_NVCC}/../.." ABSOLUTE)
find_path(FERRULE_CUDA_INCLUDE cublasLt.h HINTS ${cuda_root}/include /usr/local/cuda/include)
find_path(FERRULE_CUDNN_INCLUDE cudnn_graph.h HINTS ${cuda_root}/include)
if(NOT FERRULE_NVCC OR NOT FERRULE_CUDA_INCLUDE OR NOT FERRULE_CUDNN_INCLUDE)
  report_left_out("No CUDA plug-in: it needs NVIDIA's CUDA toolkit (nvcc and cublasLt.h), "
                  "and cuDNN 9's headers")
  return()
endif()
find_path(FERRULE_NCCL_INCLUDE nccl.h HINTS ${FERRULE_CUDA_INCLUDE} ${FERRULE_CUDNN_INCLUDE})
if(NOT FERRULE_NCCL_INCLUDE)
  report_left_out("No collectives between GPUs: they need libnccl-dev")
endif()

file(STRINGS ${FERRULE_CUDA_INCLUDE}/cublas_api.h blas_major REGEX "^#define CUBLAS_VER_MAJOR")
string(REGEX MATCH "[0-9]+" blas_major "${blas_major}")

set(cuda_folder ${PROJECT_SOURCE_DIR}/src/backend/cuda)
set(kernel_image ${PROJECT_BINARY_DIR}/kernels.fatbin)
set(architectures ${FERRULE_CUDA_ARCHITECTURES})
if(NOT architectures)
  # A binary serves the later GPUs of its major version too, but on a Jetson only its own.
  set(wanted "80|90|100|120")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    string(APPEND wanted "|87|101|110|121")
  endif()
  execute_process(COMMAND ${FERRULE_NVCC} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" architectures "${known}")
  list(FILTER architectures INCLUDE REGEX "^(${wanted})$")
endif()
list(SORT architectures COMPARE NATURAL)
# The oldest is also kept as PTX, which the driver can compile for any later GPU.
list(GET architectures 0 oldest)
set(targets -gencode=arch=compute_${oldest},code=compute_${oldest})
foreach(architecture IN LISTS architectures)
  list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
file(GLOB kernel_sources CONFIGURE_DEPENDS ${cuda_folder}/kernels/*)
add_custom_command(
  OUTPUT ${kernel_image}
  COMMAND ${FERRULE_NVCC} -fatbin -O3 -std=c++17 ${targets}
          $<$<BOOL:${FERRULE_WERROR}>:-Werror=all-warnings> -I${PROJECT_SOURCE_DIR}/include
          -I${PROJECT_SOURCE_DIR}/src ${cuda_folder}/kernels/kernels.cu -o ${kernel_image}
  DEPENDS ${kernel_sources} ${PROJECT_SOURCE_DIR}/src/ops/scalar_function.h
  COMMAND_EXPAND_LISTS)

# The plug-in may link the core's functions that have no state. The files that have some are left
# out, so that a call to one is a link error unless core_services.c forwards it.
set(stateful "/src/(api/|run/|plan/|program/|eager/|comm/|tensor/tensor|base/(descriptor|fault|handle|log|memory|origin|threads/pool|status|sync))")
add_library(ferrule_stateless STATIC "$<FILTER:$<TARGET_OBJECTS:ferrule_objects>,EXCLUDE,${stateful}>")
add_dependencies(ferrule_stateless ferrule_objects)
set_target_properties(ferrule_stateless PROPERTIES LINKER_LANGUAGE C)
target_include_directories(ferrule_stateless INTERFACE include src)

file(GLOB cuda_sources CONFIGURE_DEPENDS ${cuda_folder}/*.c)
add_library(ferrule_cuda MODULE ${cuda_sources} ${kernel_image})
set_source_files_properties(${cuda_folder}/image.c PROPERTIES OBJECT_DEPENDS ${kernel_image}
                            COMPILE_DEFINITIONS GPU_KERNEL_FILE="${kernel_image}")
target_include_directories(ferrule_cuda SYSTEM PRIVATE ${FERRULE_CUDNN_INCLUDE} ${FERRULE_CUDA_INCLUDE})
target_compile_definitions(ferrule_cuda PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule_cuda PRIVATE ferrule_stateless Threads::Threads m ${CMAKE_DL_LIBS})
target_link_options(ferrule_cuda PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:--gc-sections
                    LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
list(APPEND plugins ferrule_cuda)
