// The entry function, and an intrinsic.
#include "acme.h"

// Four lanes of C += a * B.
static const char acme_axpy[] =
    "te.intrinsic @acme_axpy parameters (%ldb) axes (%lane < 4) reduce add (%k < 1)\n"
    "    writes (%C[%c + %lane] : f32)\n"
    "    reads (%A[%a + %k] : f32, %B[%b + %k * %ldb + %lane] : f32)\n"
    "formula (%x, %y) {\n"
    "  %product = arith.mulf %x, %y : f32\n"
    "  te.yield %product : f32\n"
    "} reset {\n"
    "  %zeros = arith.constant dense<0.0> : vector<4xf32>\n"
    "  vector.store %zeros, %C[%c] : memref<?xf32>, vector<4xf32>\n"
    "} update {\n"
    "  %one = vector.load %A[%a] : memref<?xf32>, vector<1xf32>\n"
    "  %left = vector.broadcast %one : vector<1xf32> to vector<4xf32>\n"
    "  %right = vector.load %B[%b] : memref<?xf32>, vector<4xf32>\n"
    "  %before = vector.load %C[%c] : memref<?xf32>, vector<4xf32>\n"
    "  %after = vector.fma %left, %right, %before : vector<4xf32>\n"
    "  vector.store %after, %C[%c] : memref<?xf32>, vector<4xf32>\n"
    "}\n";

static NpucError *register_all(NpucRegistry *registry) {
  NpucError *error = npuc_register_primitive(registry, &acme_lanes);
  if (!error)
    error = npuc_register_intrinsic(registry, acme_axpy);
  if (!error)
    error = npuc_register_operator(registry, &acme_blur);
  if (!error)
    error = npuc_register_pass(registry, &acme_reciprocal);
  return error;
}

const NpucPlugin *npuc_plugin_entry(void) {
  static const NpucPlugin plugin = {NPUC_PLUGIN_VERSION, register_all};
  return &plugin;
}
