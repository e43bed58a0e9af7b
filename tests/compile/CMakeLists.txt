# Without a mistake the file compiles, so a test cannot pass on some other error.
add_library(misuse OBJECT misuse.cpp)
target_link_libraries(misuse PRIVATE poolfold_program)

function(expect_compile_error mistake message)
  add_test(NAME Misuse.${mistake} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${mistake} ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp
                   "-I$<JOIN:$<TARGET_PROPERTY:misuse,INCLUDE_DIRECTORIES>,;-I>")
  set_tests_properties(Misuse.${mistake} PROPERTIES PASS_REGULAR_EXPRESSION "error: static.assert[^\n]*${message}")
endfunction()

expect_compile_error(NO_GENERATOR "this rule is random")
expect_compile_error(NO_INPUT "gradient needs x")
expect_compile_error(MIXED_ORDER "one storage order")
expect_compile_error(WRONG_RANK "at most, a channel and a batch axis")
expect_compile_error(WRONG_SCALAR "pools float and double")
expect_compile_error(NOT_A_TENSOR "pools Eigen tensors")

add_test(NAME Readme.ProgramPrintsItsComment COMMAND quick_start)
set_tests_properties(Readme.ProgramPrintsItsComment PROPERTIES PASS_REGULAR_EXPRESSION "^9 4\n$")
add_test(NAME Readme.ShowsThatProgram
         COMMAND ${CMAKE_COMMAND} -DDOCUMENT=${PROJECT_SOURCE_DIR}/README.md
                 -DPROGRAM=${PROJECT_SOURCE_DIR}/examples/quick_start.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/quotes.cmake)
