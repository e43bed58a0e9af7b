poolfold_test(association_test SOURCES moments_test.cpp network_test.cpp nn/layers_test.cpp pooling_test.cpp)
poolfold_test(multilabel_test SOURCES multilabel/arff_test.cpp multilabel/program_test.cpp
              LIBRARIES multilabel_parts nlohmann_json::nlohmann_json)

foreach(test association_test multilabel_test)
  target_compile_definitions(${test} PRIVATE SAVED_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/saved")
endforeach()
add_dependencies(multilabel_test multilabel)
target_compile_definitions(multilabel_test PRIVATE MULTILABEL="$<TARGET_FILE:multilabel>")
if(TARGET multilabel_mpi)
  add_dependencies(multilabel_test multilabel_mpi)
  target_compile_definitions(multilabel_test PRIVATE MULTILABEL_MPI="$<TARGET_FILE:multilabel_mpi>"
                                                     MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()
