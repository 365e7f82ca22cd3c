/* gpuaffinity doctor: the libraries that a mask is known to break or slow. */
#ifndef GPUAFFINITY_DOCTOR_MASK_H
#define GPUAFFINITY_DOCTOR_MASK_H

#include "doctor_say.h"

/* For a job whose ranks would be masked: a risk for each that the program has, or else one line
 * that names them all, since a script's libraries cannot be seen. */
void doctor_check_mask(struct doctor *doctor);

#endif
