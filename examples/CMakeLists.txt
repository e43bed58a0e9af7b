poolfold_require(CLI11)
poolfold_require(nlohmann_json)
poolfold_require(stb)
poolfold_require(ZLIB)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(example_support STATIC support/canvas.cpp support/input_file.cpp)
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC poolfold_program PRIVATE stb::stb ZLIB::ZLIB)

# The build folder has another name because the program is build/examples/multilabel.
add_subdirectory(multilabel multilabel_parts)
