// How large a constant --te-fold-constants makes, for the passes that rely on it.
#pragma once

// A result may outgrow its sources as padding makes it, but not as a broadcast does.
enum { MAX_GROWTH = 4, FREE_ELEMENTS = 1 << 18 };
