add_library(logging_driver MODULE logging_driver.c)
