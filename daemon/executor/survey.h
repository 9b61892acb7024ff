// Tells the front, in one message, whether a new executor would find a GPU, or else why not. It is
// a process of its own since the loader looks for drivers only once.
#pragma once

int survey_main(void);
