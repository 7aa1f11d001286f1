# The MPI plug-in, built where MPI's headers are. Only it links MPI.
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  report_left_out("No MPI plug-in: it needs libopenmpi-dev")
  return()
endif()

add_library(ferrule_mpi MODULE src/comm/mpi/mpi.c)
target_include_directories(ferrule_mpi PRIVATE include src)
target_compile_definitions(ferrule_mpi PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule_mpi PRIVATE MPI::MPI_C Threads::Threads)
target_link_options(ferrule_mpi PRIVATE LINKER:-z,nodelete)
list(APPEND plugins ferrule_mpi)
