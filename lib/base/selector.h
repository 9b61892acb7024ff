// Choices of a device that are neither an index nor part of a name.
#pragma once

// The first CPU, whatever its driver calls it.
#define SELECT_CPU "cpu"
// The same, but the default where there is none.
#define SELECT_CPU_IF_ANY "cpu?"
