// What --gpu-lower-reductions leaves for --gpu-promote-partials.
#pragma once

// A unit attribute on a shared loop.alloc: each thread writes only elements of its own, and reads
// those or a nearby lane's.
#define PARTIALS_TAG "npuc.partials"
