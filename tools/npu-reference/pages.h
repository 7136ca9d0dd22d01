// The pages of docs/reference, as Markdown.
#pragma once

#include "ir/dialect.h"

void write_dialect_page(Text *page, const DialectDef *dialect);
void write_passes_page(Text *page);
void write_onnx_page(Text *page);
