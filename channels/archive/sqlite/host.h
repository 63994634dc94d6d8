/* Put before every file of the extension, so that all its calls go to the SQLite that loaded it.
 * A second copy of SQLite in the process would break the first one's file locks. */
#pragma once

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3
