// What the devices say of themselves. The limits are those of their compute capability.
#include "driver.h"

#define REQUIRE_DEVICE(device)                                                                     \
  REQUIRE((device) >= 0 && (device) < driver.device_count, INVALID_DEVICE, "no device %d", device)

int most_shared_bytes(void) {
  static const struct {
    int capability, kibibytes;
  } rows[] = {{120, 99}, {90, 227}, {89, 99}, {87, 163}, {86, 99}, {80, 163}, {75, 64}, {70, 96}};
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (driver.capability >= rows[i].capability)
      return rows[i].kibibytes << 10;
  return DEFAULT_SHARED_BYTES;
}

EXPORT Status cuDeviceGetCount(int *count) {
  ENTER(NEEDS_INIT);
  *count = (int)driver.device_count;
  return CUDA_SUCCESS;
}

EXPORT Status cuDeviceGet(int *device, int ordinal) {
  ENTER(NEEDS_INIT);
  REQUIRE_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

EXPORT Status cuDeviceGetName(char *name, int size, int device) {
  ENTER(NEEDS_INIT);
  REQUIRE_DEVICE(device);
  REQUIRE(size > 0, INVALID_VALUE, "no room for the name");
  snprintf(name, size, "Stand-in GPU %d", device);
  return CUDA_SUCCESS;
}

EXPORT Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  ENTER(NEEDS_INIT);
  REQUIRE_DEVICE(device);
  const int rows[][2] = {
      {1, (int)driver.most_threads},     // MAX_THREADS_PER_BLOCK
      {2, MOST_THREADS},                 // MAX_BLOCK_DIM_X
      {3, MOST_THREADS},                 // MAX_BLOCK_DIM_Y
      {4, 64},                           // MAX_BLOCK_DIM_Z
      {5, INT32_MAX},                    // MAX_GRID_DIM_X
      {6, UINT16_MAX},                   // MAX_GRID_DIM_Y
      {7, UINT16_MAX},                   // MAX_GRID_DIM_Z
      {8, DEFAULT_SHARED_BYTES},         // MAX_SHARED_MEMORY_PER_BLOCK
      {10, 32},                          // WARP_SIZE
      {12, 64 << 10},                    // MAX_REGISTERS_PER_BLOCK
      {16, 108},                         // MULTIPROCESSOR_COUNT
      {75, (int)driver.capability / 10}, // COMPUTE_CAPABILITY_MAJOR
      {76, (int)driver.capability % 10}, // COMPUTE_CAPABILITY_MINOR
      {97, most_shared_bytes()},         // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
  };
  int row = 0;
  while (row < COUNT_OF(rows) && rows[row][0] != attribute)
    row++;
  REQUIRE(row < COUNT_OF(rows), INVALID_VALUE, "the stand-in lacks attribute %d", attribute);
  *value = rows[row][1];
  return CUDA_SUCCESS;
}
