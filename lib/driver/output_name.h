// What an output's name tells: that --emit was left out.
#pragma once

#include "driver/session.h"

// For an artifact whose name is that of another kind of output.
void warn_about_artifact_name(Session *session, const char *path);
