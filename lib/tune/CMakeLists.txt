npuc_library(npuc_tune npuc_compiler npuc_rpc ${CMAKE_DL_LIBS} m)
# The library itself is opened at run time.
find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h REQUIRED)
target_include_directories(npuc_tune SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})
