/* Turns a file as somebody saved it into what the parser is given: UTF-8, with LF line ends and no
 * XML declaration. Lines keep their numbers. A bare < or & in an attribute is reported and then
 * escaped, so that the mistakes after it are found too. */
#pragma once

#include "base/mistakes.h"

/* False, after a mistake, if there is no point in parsing. */
bool xml_source_prepare(const char *file, struct bytes content, struct buffer *source,
                        struct mistakes *mistakes);
