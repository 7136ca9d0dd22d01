// The numbers of a machine that a stream records, in the file's order.
#pragma once

#include "target/machine.h"

enum { MACHINE_NUMBER_COUNT = 16 };

// As in a target's description, such as "matrix.size".
const char *machine_number_key(int index);
int64_t *machine_number(Machine *machine, int index);
