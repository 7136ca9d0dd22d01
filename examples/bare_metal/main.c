// Recognises a handwritten digit with no operating system and no C library.
#include "board.h"
#include "digits.h"

enum { FULL_INK = 16, MILLION = 1000000 };

// The image of examples/digits/seven.npy.
// clang-format off
static const uint8_t ink[DIGITS_IMAGE_COUNT] = {
    0, 0,  1, 14, 16, 16, 15, 1,
    0, 0, 11, 14,  8, 13, 11, 0,
    0, 0, 15,  6,  0, 14,  3, 0,
    0, 0,  5,  1,  5, 13,  1, 0,
    0, 0,  0, 13, 16, 16,  9, 0,
    0, 0,  2, 16, 15,  9,  1, 0,
    0, 0,  0, 11,  9,  0,  0, 0,
    0, 0,  3, 16,  2,  0,  0, 0,
};
// clang-format on

// With zeros in front, up to `least_digits`.
static void print_number(uint32_t number, int least_digits) {
  if (number >= 10 || least_digits > 1)
    print_number(number / 10, least_digits - 1);
  board_print((char[]){(char)('0' + (number % 10)), 0});
}

static void print_probability(float probability) {
  uint32_t millionths = (uint32_t)((probability * MILLION) + 0.5f);
  print_number(millionths / MILLION, 1);
  board_print(".");
  print_number(millionths % MILLION, 6);
}

int main(void) {
  static float image[DIGITS_IMAGE_COUNT], probabilities[DIGITS_PROBABILITIES_COUNT];
  for (int i = 0; i < DIGITS_IMAGE_COUNT; i++)
    image[i] = (float)ink[i] / FULL_INK;

  int status = digits_run(image, probabilities);
  if (status != 0) {
    board_print(digits_status_text(status));
    return 1;
  }

  uint32_t best = 0;
  board_print("probabilities:");
  for (uint32_t digit = 0; digit < DIGITS_PROBABILITIES_COUNT; digit++) {
    board_print(" ");
    print_probability(probabilities[digit]);
    best = probabilities[digit] > probabilities[best] ? digit : best;
  }
  board_print("\ndigit ");
  print_number(best, 1);
  board_print(", probability ");
  print_probability(probabilities[best]);
  board_print("\nstack: ");
  print_number(board_stack_bytes(), 1);
  board_print(" bytes\n");
  return 0;
}
