# The stand-in for NVIDIA's libraries: one library, under each of their names, in a folder that a test
# puts in LD_LIBRARY_PATH.
find_library(BOOST_CONTEXT boost_context)
if(NOT BOOST_CONTEXT)
  message(STATUS "No stand-in GPU: it needs libboost-context-dev")
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/stand-in-gpu)
set(kernels ${PROJECT_SOURCE_DIR}/src/backend/cuda/kernels/kernels.cu)
add_library(stand_in_gpu MODULE blas.cpp controls.cpp dnn.cpp driver.cpp grid.cpp memory.cpp nccl.cpp
                                numbers.cpp ${kernels})
target_include_directories(stand_in_gpu PRIVATE . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(stand_in_gpu SYSTEM PRIVATE ${FERRULE_CUDNN_INCLUDE} ${FERRULE_CUDA_INCLUDE})
target_link_libraries(stand_in_gpu PRIVATE ${BOOST_CONTEXT} Threads::Threads)
target_link_options(stand_in_gpu PRIVATE LINKER:-Bsymbolic)
set_target_properties(stand_in_gpu PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF
                                              LIBRARY_OUTPUT_DIRECTORY ${folder})
target_compile_options(stand_in_gpu PRIVATE -fno-strict-aliasing)
# nvcc judges the kernels. A misaligned access, which a GPU would fault on, traps here too.
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                            "-w;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")

file(MAKE_DIRECTORY ${folder})
set(dnn_parts graph engines_precompiled engines_runtime_compiled heuristic)
list(TRANSFORM dnn_parts REPLACE ".+" "libcudnn_\\0.so.9")
foreach(name libcuda.so.1 libcublasLt.so.${blas_major} libcudnn.so.9 ${dnn_parts} libnccl.so.2)
  file(CREATE_LINK libstand_in_gpu.so ${folder}/${name} SYMBOLIC)
endforeach()
