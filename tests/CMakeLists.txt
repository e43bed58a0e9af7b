poolfold_require(GTest)
poolfold_require(nlohmann_json)
include(GoogleTest)

# poolfold_test(name SOURCES ... [LIBRARIES ...]) adds a GoogleTest program.
function(poolfold_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE poolfold_program GTest::gmock_main ${arg_LIBRARIES})
  gtest_discover_tests(${name} PROPERTIES LABELS ${name} ENVIRONMENT "POOLFOLD_SHARED_DIR=${POOLFOLD_SHARED_DIR}"
                       DISCOVERY_TIMEOUT 60)
endfunction()

find_package(Threads REQUIRED)
# The float kernels, which are compiled once, and with the flags that users have.
add_library(test_kernels STATIC support/kernels.cpp)
target_include_directories(test_kernels PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_kernels PUBLIC EIGEN_USE_THREADS)
target_link_libraries(test_kernels PUBLIC poolfold_program Threads::Threads)
# Other code compiles in two thirds of the time at -O1, and in less still at -O0.
target_compile_options(test_kernels INTERFACE $<$<CXX_COMPILER_ID:GNU,Clang>:-O1>)

# What the GPU emulator's tests use too.
add_library(test_support OBJECT support/harness.cpp support/problem.cpp support/reference.cpp support/formulas.cpp
                                support/reference_windows.cpp support/checks.cpp support/combined.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_support PUBLIC EIGEN_USE_THREADS)
target_compile_options(test_support PUBLIC $<$<CXX_COMPILER_ID:GNU,Clang>:-O1>)
target_link_libraries(test_support PUBLIC poolfold_program GTest::gmock Threads::Threads)

poolfold_test(operator_tests
  SOURCES support/harness_float.cpp support/harness_double.cpp support/harness_halves.cpp
          support/harness_integers.cpp combined_test.cpp cases_test.cpp
          cpu/kernels_test.cpp cpu/order_test.cpp cpu/plan_test.cpp rules/rules_test.cpp simd/power_test.cpp
          simd/exponential_test.cpp simd/storage_test.cpp
  LIBRARIES test_kernels test_support nlohmann_json::nlohmann_json)
# The reference stays exact where the library is built with -ffast-math.
set_source_files_properties(support/reference.cpp support/formulas.cpp support/reference_windows.cpp
                            support/checks.cpp support/combined.cpp PROPERTIES COMPILE_OPTIONS -fno-fast-math)
poolfold_test(interface_tests
  SOURCES pool_test.cpp interface/views_test.cpp interface/masks_test.cpp interface/listed_test.cpp
          cpu/resources_test.cpp support/allocations.cpp
  LIBRARIES test_kernels)
set_source_files_properties(pool_test.cpp interface/views_test.cpp interface/masks_test.cpp interface/listed_test.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)

add_subdirectory(association)
add_subdirectory(compile)
add_subdirectory(cuda)
add_subdirectory(family)
add_subdirectory(train_cnn)
