include("${CMAKE_CURRENT_LIST_DIR}/axfold-targets.cmake")
