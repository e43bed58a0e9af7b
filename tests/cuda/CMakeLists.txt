# One set of operator tests, linked once with the emulator and once with a GPU.
include(${poolfold_SOURCE_DIR}/cmake/Cuda.cmake)
set(tests ${poolfold_SOURCE_DIR}/tests)
set(environment "POOLFOLD_SHARED_DIR=${POOLFOLD_SHARED_DIR}")

# Files that are linked with a .cu file must have its one lane. The others share the CPU's objects.
if(TARGET test_support AND NOT POOLFOLD_CUDA_EVERYTHING)
  set(support test_support)
else()
  set(support cuda_test_support)
  set(sources harness.cpp problem.cpp reference.cpp formulas.cpp reference_windows.cpp checks.cpp combined.cpp)
  list(TRANSFORM sources PREPEND ${tests}/support/)
  add_library(cuda_test_support OBJECT ${sources})
  target_include_directories(cuda_test_support PUBLIC ${tests})
  target_compile_definitions(cuda_test_support PUBLIC EIGEN_USE_THREADS)
  target_compile_options(cuda_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  target_link_libraries(cuda_test_support PUBLIC poolfold_cuda_program GTest::gmock Threads::Threads)
endif()

add_library(cuda_operator_tests OBJECT harness.cpp operator_test.cpp)
target_link_libraries(cuda_operator_tests PUBLIC ${support} nlohmann_json::nlohmann_json)
# The outside cases need every rule.
if(POOLFOLD_CUDA_EVERYTHING)
  target_sources(cuda_operator_tests PRIVATE ${tests}/cases_test.cpp)
endif()

add_executable(emulated_tests emulated_test.cpp)
target_link_libraries(emulated_tests PRIVATE cuda_operator_tests ${support} GTest::gmock_main)
set_source_files_properties(emulated_test.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU,Clang>:-Og>)
# The alignment check stands for the fault that a GPU raises on a misaligned 16-byte access.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT CMAKE_CROSSCOMPILING)
  set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=all)
  # Watching only the heap, where the tensors are, is much quicker to compile.
  # clang-tidy reads the same command line, and must not mind GCC's parameters.
  set(only_heap --param=asan-stack=0 --param=asan-instrumentation-with-call-threshold=0 -Wno-unused-command-line-argument)
  target_compile_options(emulated_tests PRIVATE ${sanitizers} "$<$<CXX_COMPILER_ID:GNU>:${only_heap}>")
  target_link_options(emulated_tests PRIVATE ${sanitizers})
endif()
gtest_discover_tests(emulated_tests TEST_PREFIX Emulated. DISCOVERY_TIMEOUT 60
                     PROPERTIES LABELS emulated_tests ENVIRONMENT ${environment})

set(includes -I${poolfold_SOURCE_DIR}/include
             "-isystem$<SEMICOLON>$<JOIN:$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-isystem$<SEMICOLON>>")
# One compilation must give every reason.
set(reasons "write into your memory" "pools float, double, half and bfloat16"
            "must be trivially copyable")
list(JOIN reasons "$<SEMICOLON>" reasons)
add_test(NAME Cuda.UnsupportedCallsSayWhy COMMAND_EXPAND_LISTS
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/fails_with.sh ${reasons} --
                 ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only ${includes} ${CMAKE_CURRENT_SOURCE_DIR}/unsupported.cpp)

if(NOT poolfold_has_nvcc)
  message(STATUS "nvcc is not used, so the CUDA kernels are tested on the CPU alone")
  return()
endif()

# It takes many minutes to compile, so only `./run gpu` asks for it.
if(POOLFOLD_CUDA_EVERYTHING)
  set(skip_code 77)
  add_executable(gpu_tests gpu_test.cu)
  target_link_libraries(gpu_tests PRIVATE cuda_operator_tests ${support})
  target_compile_definitions(gpu_tests PRIVATE POOLFOLD_SKIP_CODE=${skip_code})
  target_compile_options(gpu_tests PRIVATE -lineinfo)
  add_test(NAME Cuda.OnGpu COMMAND gpu_tests)
  set_tests_properties(Cuda.OnGpu PROPERTIES SKIP_RETURN_CODE ${skip_code} ENVIRONMENT ${environment})
  add_test(NAME Cuda.ErrorsBecomeExceptions COMMAND gpu_tests --gtest_filter=Anywhere.*)
endif()

add_library(cuda_kernels OBJECT kernels.cu)
set_target_properties(cuda_kernels PROPERTIES CUDA_PTX_COMPILATION ON)
target_link_libraries(cuda_kernels PRIVATE poolfold_cuda_program)
add_test(NAME Cuda.KernelsStoreTheirResults
         COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/check_ptx.awk $<TARGET_OBJECTS:cuda_kernels>)

# A user's command line. Without a mistake the file compiles, so a test cannot pass on some other error.
set(nvcc ${CMAKE_CUDA_COMPILER} -std=c++20 -diag-suppress=20012,20015 ${includes} -ptx -o /dev/null
         ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cu)
add_test(NAME Cuda.OwnRuleCompiles COMMAND ${nvcc} COMMAND_EXPAND_LISTS)
foreach(mistake BARE_RULE BARE_HELPER)
  add_test(NAME Cuda.Misuse.${mistake} COMMAND_EXPAND_LISTS
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/fails_with.sh "calling a __host__ function" -- ${nvcc} -D${mistake})
endforeach()
add_test(NAME Cuda.Misuse.HOST_LIBRARY COMMAND_EXPAND_LISTS
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/fails_with.sh "calling a constexpr __host__ function" -- ${nvcc} -DHOST_LIBRARY)
