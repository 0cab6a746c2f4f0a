// Starts the user's web browser.
#pragma once

#include <pwd.h>

#include "base/types.h"

// The user who ran sudo, or NULL if this process is not root through sudo.
const struct passwd *browser_sudo_user(void);

// Opens a URL or an absolute path with the first command of $BROWSER that works, or on a desktop
// with xdg-open. Under sudo the browser runs as the user behind it. It outlives this process.
// Returns false if none could be started.
bool browser_open(const char *address);
