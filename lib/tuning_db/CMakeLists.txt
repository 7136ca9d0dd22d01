npuc_library(npuc_tuning_db npuc_support PkgConfig::JANSSON m)
