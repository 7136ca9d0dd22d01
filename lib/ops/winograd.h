// Winograd's minimal filtering: `tile` outputs of a window of `size` taps from tile + size - 1
// products, one for each point at which two polynomials are evaluated.
#pragma once

// With more points the transforms amplify rounding errors too much for f32.
enum { MOST_WINOGRAD_POINTS = 6 };
