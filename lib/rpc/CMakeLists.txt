npuc_library(npuc_rpc npuc_runtime)
npuc_shared_library(npuc_runtime npuc_rpc npuc_runtime)
npuc_static_library(npuc_runtime WHOLE npuc_rpc npuc_runtime
                    AS_NEEDED npuc_sim npuc_machine npuc_support)
