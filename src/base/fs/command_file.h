#pragma once

// Opens the file that a shell would run for that name. -1, with errno set, if there is none.
int command_file_open(const char *name);
