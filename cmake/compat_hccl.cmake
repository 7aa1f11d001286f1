# What the drop-in for HCCL needs besides the core: Jansson, for rank tables.
if(FERRULE_JSON AND JANSSON_INCLUDE AND JANSSON_LIBRARY)
  set_source_files_properties(src/compat/hccl/rank_table.c PROPERTIES
                              COMPILE_DEFINITIONS FERRULE_JANSSON INCLUDE_DIRECTORIES ${JANSSON_INCLUDE})
  target_link_libraries(ferrule_hccl_objects PUBLIC ${JANSSON_LIBRARY})
  target_link_libraries(ferrule_hccl PRIVATE ${JANSSON_LIBRARY})
elseif(FERRULE_JSON)
  report_left_out("No HCCL rank tables: they need libjansson-dev")
endif()
