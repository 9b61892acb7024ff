// The executor's process: opening the device, and its main thread's loop.
#pragma once

int executor_main(void);
