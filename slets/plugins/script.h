#pragma once

#include "base/descriptor.h"

/* A path, to a file that must be there. Its content makes the digest, so a reload sees an edit. */
property_type script_type;
