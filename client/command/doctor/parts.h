// The parts of an exam, in their order.
#pragma once

#include "client/command/doctor/exam.h"

// The system, its GPUs and drivers, and the device to test. False only for a --device that is none.
bool examine_setup(struct exam *exam, struct error *error);
void examine_service(struct exam *exam);
// These need a device. The first tells whether all is right.
bool examine_results(struct exam *exam);
void examine_speed(struct exam *exam);

// Each prints its sections of the report, as far as they are there.
void print_setup(const json_t *report);
void print_results(const json_t *report);
void print_speed(const json_t *report);
void print_findings(const json_t *report);
