/* A config as one tree: its files read, ${VARIABLE} replaced, and each <include> with its file. */
#pragma once

#include "base/descriptor.h"

/* The root, such as <runnel>, or NULL after a mistake that leaves nothing to check. */
struct xml_element *document_read(struct checker *checker, const char *path, const char *root_name);
