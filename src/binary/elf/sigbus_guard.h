#pragma once

// Reading a mapped file past its end raises SIGBUS, and anyone who owns a file can cut it at any
// time. After this call, such a page reads as zeros, which every parser has to bear anyway.
// The same signal fills a lazy image.
void sigbus_guard_install(void);
