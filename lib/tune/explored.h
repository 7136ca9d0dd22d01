// The part of a kernel's space that a search has drawn, and the ways to draw more of it.
#pragma once

#include "support/random.h"
#include "tune/search.h"

// One set of decisions, and what came of it.
typedef struct {
  Proposal proposal; // first, so that a proposal leads back here; no script if it was refused
  SamplingPoints points;
  const Features *features; // NULL unless it is the first to give its script
  bool is_taken;            // proposed, or measured in the past
  double cost;              // 0 unless it has been measured with success
  float score;
} Draw;

typedef VEC(Draw *) Draws;

typedef struct {
  Arena arena;
  SearchOptions options;
  Random random;
  Draws all;   // the default first
  Draws fresh; // each new script, until the search takes it from here
  Map by_decisions, by_script;
  Map past_scripts;
  Refusals refusals;
  int fruitless; // draws since the last new script
  struct {
    int draw, point, value;
  } next_neighbour;
} Explored;

// A number in [0, count).
int explored_random(Explored *explored, int count);

void explored_note_past(Explored *explored, const char *script);

// The default must be drawn first. Decisions that were drawn before cost nothing.
Draw *explored_draw(Explored *explored, Decisions decisions);

// Each point takes each of its values with the same chance.
void explored_draw_random(Explored *explored);
// A few points take other values, often neighbouring ones.
void explored_mutate(Explored *explored, const Draw *parent);
// Each point takes the value of either.
void explored_cross(Explored *explored, const Draw *first, const Draw *second);
// The next step of a walk that reaches all of the space. False once it has.
bool explored_walk(Explored *explored);
