// The scheduler's view of the memory checks.
#pragma once

// Forgets the last launch's accesses, and maps the running kernel's shared memory and constants.
void begin_memory_checks();
