#pragma once

#include <npuc/plugin.h>

extern const NpucPrimitiveDefinition acme_lanes;
extern const NpucOperatorDefinition acme_blur;
extern const NpucPassDefinition acme_reciprocal;
