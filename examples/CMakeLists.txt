# Each example uses the public interface alone.
add_library(onnx_writer OBJECT support/onnx_writer.c)
target_include_directories(onnx_writer PUBLIC . ${PROJECT_SOURCE_DIR}/include)

add_executable(hello hello.c)
add_executable(hot_swap hot_swap.c $<TARGET_OBJECTS:onnx_writer>)
add_executable(search search/search.c search/wordpiece.c)
add_executable(small_model search/small_model.c $<TARGET_OBJECTS:onnx_writer>)
foreach(example hello hot_swap search small_model)
  target_link_libraries(${example} PRIVATE ferrule Threads::Threads m)
endforeach()

add_library(snake MODULE snake.c)
target_include_directories(snake PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(snake PRIVATE m)
