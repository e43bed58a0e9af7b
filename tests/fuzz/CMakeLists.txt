# `./run fuzz` builds these with Clang. Other builds only list them, so that clang-tidy checks them.
function(poolfold_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry ${ARGN})
endfunction()

add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzz_entry PUBLIC poolfold_program)
target_link_options(fuzz_entry INTERFACE -fsanitize=fuzzer)

if(POOLFOLD_BUILD_EXAMPLES)
  poolfold_fuzzer(table multilabel_parts)
  poolfold_fuzzer(idx example_support)
  poolfold_fuzzer(model multilabel_parts)
endif()

poolfold_require(GTest)
# The operator tests already list these files for clang-tidy.
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL ../support/problem.cpp ../support/reference.cpp
                                                 ../support/formulas.cpp ../support/reference_windows.cpp ../support/harness.cpp
                                                 ../support/combined.cpp ../support/checks.cpp)
set_target_properties(fuzz_support PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(fuzz_support PUBLIC ..)
target_compile_definitions(fuzz_support PUBLIC EIGEN_USE_THREADS)
target_link_libraries(fuzz_support PUBLIC poolfold_program GTest::gtest)
# Some of the checks call the harness of every type. The linker drops those, unless a sanitizer's tables refer to them.
set_source_files_properties(../support/checks.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-ffunction-sections")
target_link_options(fuzz_support INTERFACE LINKER:--gc-sections)
poolfold_fuzzer(geometry fuzz_support)
