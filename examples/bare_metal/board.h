// All that the program needs of its board.
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>

void board_print(const char *text);

// The most that the stack has held so far.
size_t board_stack_bytes(void);

#endif
