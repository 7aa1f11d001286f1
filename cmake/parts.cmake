# The optional libraries that stand on the core. Each is left out if what it needs is missing.

# Their side of src/extension/extension.h, with the core's functions that have no state.
add_library(ferrule_extension STATIC
            src/extension/forward.c src/extension/part.c src/extension/text_file.c
            src/extension/top_k.c src/extension/video_loader.c
            src/base/containers/buffer.c src/base/containers/json_writer.c
            src/base/containers/map.c src/base/containers/region.c
            src/base/files/draft_file.c src/base/sized.c src/base/text.c
            src/tensor/shape.c)
target_include_directories(ferrule_extension PUBLIC include src)
target_link_libraries(ferrule_extension PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
# By its soname, since the bare name belongs to a development package. A wheel has no links.
if(NOT SKBUILD)
  set(video_suffix .${PROJECT_VERSION_MAJOR})
endif()
target_compile_definitions(ferrule_extension PRIVATE VIDEO_LIBRARY="libferrule_video.so${video_suffix}")

# Makes the library ferrule_NAME from src/FOLDER, less what matches `left_out`, and
# ferrule_NAME_objects for the tests.
function(add_part name type folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  if(left_out)
    list(FILTER sources EXCLUDE REGEX ${left_out})
  endif()
  add_library(ferrule_${name}_objects OBJECT ${sources})
  target_link_libraries(ferrule_${name}_objects PUBLIC ferrule_extension ${ARGN})
  add_library(ferrule_${name} ${type} $<TARGET_OBJECTS:ferrule_${name}_objects>)
  target_link_libraries(ferrule_${name} PRIVATE ferrule_extension ${ARGN} PUBLIC ferrule)
  # nodelete: the core's handle table points at their kinds.
  target_link_options(ferrule_${name} PRIVATE ${core_link_options})
  set_target_properties(ferrule_${name} PROPERTIES INSTALL_RPATH "$ORIGIN")
  if(type STREQUAL SHARED)
    set_target_properties(ferrule_${name} PROPERTIES VERSION ${PROJECT_VERSION}
                                                     SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
endfunction()

find_package(PkgConfig QUIET)
if(FERRULE_VIDEO AND PKG_CONFIG_FOUND)
  pkg_check_modules(FFMPEG QUIET IMPORTED_TARGET libavformat>=58.76 libavcodec libavfilter
                    libswscale libavutil)
endif()
if(FERRULE_VIDEO AND FFMPEG_FOUND)
  add_part(video SHARED video PkgConfig::FFMPEG)
  list(APPEND libraries ferrule_video)
elseif(FERRULE_VIDEO)
  report_left_out("No video: it needs pkg-config, libavformat-dev, libavcodec-dev, libavfilter-dev "
                  "and libswscale-dev, of FFmpeg 4.4 or later")
endif()

if(FERRULE_SERVE AND PKG_CONFIG_FOUND)
  pkg_check_modules(HTTP QUIET IMPORTED_TARGET libmicrohttpd>=0.9.71 jansson gnutls zlib)
  pkg_check_modules(HTTP2 QUIET IMPORTED_TARGET libnghttp2)
endif()
if(FERRULE_SERVE AND HTTP_FOUND)
  if(HTTP2_FOUND)
    add_part(serve MODULE serve PkgConfig::HTTP PkgConfig::HTTP2)
    target_compile_definitions(ferrule_serve_objects PRIVATE FERRULE_GRPC)
  else()
    set(left_out /grpc/[^/]*$)
    add_part(serve MODULE serve PkgConfig::HTTP)
    report_left_out("No gRPC in the server: it needs libnghttp2-dev")
  endif()
  list(APPEND plugins ferrule_serve)
elseif(FERRULE_SERVE)
  report_left_out("No server: it needs pkg-config, libmicrohttpd-dev, libjansson-dev, "
                  "libgnutls28-dev and zlib1g-dev")
endif()

if(FERRULE_NPZ AND PKG_CONFIG_FOUND)
  pkg_check_modules(ZIP QUIET IMPORTED_TARGET libzip)
endif()
if(FERRULE_NPZ AND ZIP_FOUND)
  add_part(npz MODULE npz PkgConfig::ZIP)
  list(APPEND plugins ferrule_npz)
elseif(FERRULE_NPZ)
  report_left_out("No reader of .npz files in the command: it needs pkg-config and libzip-dev")
endif()
