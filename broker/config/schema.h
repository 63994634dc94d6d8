/* The config's grammar for editors, made from the descriptors that check it. */
#pragma once

#include "base/buffer.h"

/* Appends an XML Schema. It is looser than `runnel check`, and passes whatever that does. */
void schema_write(struct buffer *out);
