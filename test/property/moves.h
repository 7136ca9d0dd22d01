// Runs of steps that belong together on a GPU, and that single draws would seldom meet.
#pragma once

#include "steps.h"

// Makes one on some stage. Any of its steps may be refused.
void draw_move(Drawing *drawing);
