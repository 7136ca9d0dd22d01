// Boxes and arrows as SVG. A long diagram is folded into columns that stand side by side.
#pragma once

#include "ir/ir.h"

enum { DIAGRAM_LINE_CELLS = 22 };

typedef struct {
  const char *lines[2]; // plain text, cut to that many characters; the second may be NULL
  const char *tip;      // HTML
  const char *style;    // CSS classes
  const char *link;     // an id in the page, or NULL
  const char *flow;     // HTML: the tooltip of the arrows that leave it
  IntList sources;      // earlier boxes, each once
} DiagramBox;

typedef VEC(DiagramBox) DiagramBoxes;

// `name` is a plain word or two for screen readers.
void diagram_draw(Text *text, DiagramBoxes boxes, const char *name);
