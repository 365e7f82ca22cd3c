/* The checks of `gpuaffinity doctor PROGRAM` that read the program's file. It is never run. */
#ifndef GPUAFFINITY_DOCTOR_PROGRAM_H
#define GPUAFFINITY_DOCTOR_PROGRAM_H

#include "doctor_say.h"

void doctor_check_program(struct doctor *doctor);

#endif
