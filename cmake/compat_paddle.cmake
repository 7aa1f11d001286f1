# The drop-in for Paddle Inference.
add_compat(paddle paddle_inference_c "Paddle Inference" "")
# The C++ interfaces are inline, so the libraries of 1.x and of 2.x are the C one.
add_compat_aliases(paddle paddle_fluid paddle_inference)

# The headers' folder is also a ROOT as Paddle's archive has it, with paddle/include and paddle/lib.
# Each header has a link of its own, since a link to the folder would be a loop.
set(paddle_root ${PROJECT_BINARY_DIR}/paddle_root)
file(REMOVE_RECURSE ${paddle_root})
file(MAKE_DIRECTORY ${paddle_root}/paddle/include)
file(GLOB paddle_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include/ferrule/compat
     include/ferrule/compat/paddle_*.h include/ferrule/compat/pd_*.h)
foreach(header IN LISTS paddle_headers)
  file(CREATE_LINK ../../${header} ${paddle_root}/paddle/include/${header} SYMBOLIC)
endforeach()
file(RELATIVE_PATH paddle_to_lib ${CMAKE_INSTALL_FULL_INCLUDEDIR}/ferrule/compat/paddle
     ${CMAKE_INSTALL_FULL_LIBDIR}/ferrule/compat)
file(CREATE_LINK ${paddle_to_lib} ${paddle_root}/paddle/lib SYMBOLIC)
install(DIRECTORY ${paddle_root}/paddle DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ferrule/compat)
