# The measurements that Python is too slow or too large to take.
foreach(name lifetimes peak read_rate)
  add_executable(bench_${name} ${name}.c ../../tests/support/process.c)
  target_include_directories(bench_${name} PRIVATE ../../tests)
  target_link_libraries(bench_${name} PRIVATE ferrule onnx_writer Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_compile_options(bench_peak PRIVATE -ffp-contract=fast)

if(TARGET ferrule_acl)
  add_executable(bench_operators operators.c ../../tests/support/process.c)
  target_include_directories(bench_operators PRIVATE ../../tests ../../include/ferrule/compat)
  target_link_libraries(bench_operators PRIVATE ferrule_acl onnx_writer)
endif()

add_library(bench_repeat MODULE repeat.c)
target_link_libraries(bench_repeat PRIVATE ferrule)

if(MPI_C_FOUND)
  add_executable(bench_collectives collectives.c)
  target_link_libraries(bench_collectives PRIVATE ferrule MPI::MPI_C m)
endif()
