// A workaround for a fault in LLVM 22's x86 back end.
#pragma once

#include <llvm-c/Core.h>

// When LLVM splits a masked load and can see that one part's mask is all false, it may load that
// part without any mask, and so read past the end of a buffer. This keeps it from seeing so. Run it
// after the optimiser.
void hide_load_masks(LLVMModuleRef module);
