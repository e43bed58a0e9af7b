poolfold_require(benchmark)
poolfold_require(CLI11)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(suite suite.cpp ratio_table.cpp workload.cpp baselines.cpp)
target_link_libraries(suite PRIVATE poolfold_program benchmark::benchmark CLI11::CLI11)

# ./run bench installs the peers here.
find_package(dnnl 3 QUIET CONFIG HINTS ${PROJECT_BINARY_DIR}/peers)
if(dnnl_FOUND)
  target_sources(suite PRIVATE onednn.cpp)
  target_link_libraries(suite PRIVATE DNNL::dnnl)
  target_compile_definitions(suite PRIVATE POOLFOLD_WITH_ONEDNN)
  # conda-forge's build needs the newer C++ and OpenMP runtimes that lie beside it.
  set_target_properties(suite PROPERTIES SKIP_BUILD_RPATH ON)
  target_link_options(suite PRIVATE LINKER:-rpath,$<TARGET_FILE_DIR:DNNL::dnnl> LINKER:--allow-shlib-undefined)
else()
  message(STATUS "oneDNN 3 was not found, so the benchmarks leave it out")
endif()

add_subdirectory(association)
