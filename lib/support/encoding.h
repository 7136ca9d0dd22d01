// Text files as editors and shells save them.
#pragma once

#include "support/file.h"

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"

// A file that starts with a byte-order mark is replaced by its text in UTF-8, without the mark. Any
// other stays as it is. The caller unmaps the file, also after a failure.
NPUC_MUST_USE NpucError *file_decode_text(MappedFile *file);
