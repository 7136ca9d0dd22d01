npuc_library(npuc_support m)
target_include_directories(npuc_support INTERFACE ${PROJECT_SOURCE_DIR}/include)
