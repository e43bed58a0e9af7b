poolfold_require(CLI11)
poolfold_require(nlohmann_json)
poolfold_require(stb)
poolfold_require(ZLIB)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(example_support STATIC support/canvas.cpp support/idx.cpp support/input_file.cpp)
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC poolfold_program PRIVATE stb::stb ZLIB::ZLIB)

add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE poolfold_program)

add_executable(demo demo.cpp)
target_link_libraries(demo PRIVATE example_support CLI11::CLI11)

# The build folders have other names because the programs take these.
add_subdirectory(multilabel multilabel_parts)
add_subdirectory(train_cnn train_cnn_parts)
