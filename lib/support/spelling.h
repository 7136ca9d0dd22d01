// Finding the name that a user probably meant.
#pragma once

// Start with `Suggestion suggestion = {.typed = word}` and offer every valid name.
typedef struct {
  const char *typed;
  const char *best; // NULL while no name is close enough
  int distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);
