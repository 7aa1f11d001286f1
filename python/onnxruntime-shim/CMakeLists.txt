# onnxruntime-genai opens the file capi/libonnxruntime.so* of this package, and looks up OrtGetApiBase.
# The file is an empty library that needs the one in Ferrule's wheel, where the look-up then goes on.
cmake_minimum_required(VERSION 3.25)
project(onnxruntime_shim LANGUAGES C)

set(empty ${PROJECT_BINARY_DIR}/empty.c)
file(WRITE ${empty} "typedef int nothing;\n")
# It only gives the linker that library's name, and is not installed.
add_library(ferrule-onnxruntime SHARED ${empty})

add_library(onnxruntime SHARED ${empty})
target_link_libraries(onnxruntime PRIVATE -Wl,--no-as-needed ferrule-onnxruntime)
set_target_properties(onnxruntime PROPERTIES SUFFIX .so.1 NO_SONAME ON
                                             INSTALL_RPATH "$ORIGIN/../../ferrule")
install(TARGETS onnxruntime DESTINATION onnxruntime/capi)
