/* What device 0 means in this process: the real one, or the rank's own GPU. That is open at first,
 * is settled once, and then holds for every runtime, driver call, thread and child.
 * docs/choosing.md has the rules. Call the others only where numbering_applies, unless they say
 * otherwise. All of these keep errno. */
#ifndef GPUAFFINITY_NUMBERING_H
#define GPUAFFINITY_NUMBERING_H

#include "process.h"

/* Whether the present call is in the program's numbers. All others are in true ones. */
static inline bool numbering_applies(void)
{
    return process_view()->selects && process_call_is_programs() &&
           thread.runtime_start != RUNTIME_LISTS;
}

/* The true number of the rank's GPU. For any call. */
static inline int numbering_own_device(void)
{
    int zero = slot_device(process.numbering.zero), late = slot_device(process.late_device);
    return zero > 0 ? zero : late >= 0 ? late : process_view()->ordinal;
}

/* Whether the program has neither named a device nor worked. For any call. */
static inline bool numbering_awaits_first_work(void)
{
    return !process.numbering.zero && !process.numbering.has_worked;
}

/* The true number of the device on which a thread starts. UNKNOWN where that is the real device 0
 * only because CUDA has it so. For any call. */
int numbering_default_device(void);

/* Whether it hears 0 before it has named a device. It then has no cause to set device 0, so its
 * work is a request for that. This holds for an interpreter, and for any rank on the real device 0
 * that has asked where it is. */
bool numbering_starts_at_0(void);

/* Four ways in which a call names device 0. Each gives the true number. */
/* It asks who that device is. While that is open, it hears of the real one. */
int numbering_zero_for_identity(void);
/* It refers to what the program has there, which is the rank's GPU once it has worked. */
int numbering_zero_for_state(void);
/* It puts memory there. The same, but before any work this is a request. */
int numbering_zero_for_memory(void);
/* It asks for the device. The first time, this may wait for the other ranks. */
int numbering_request_0(void);

/* The program is about to work without naming a device. Returns the device that it is to work on,
 * and may wait like a request. */
int numbering_begin_work(void);
/* It has done so, or may have. For any call. */
void numbering_note_work(void);
/* It has reset that device, and so given up its work there. */
void numbering_note_reset(int device);

/* The program asks for a device other than 0. Returns false if it only hands back the number that
 * it was told. */
bool numbering_note_pick(int device);
/* A thread has made the device that it calls `number` current, for good. */
void numbering_note_choice(int number);

/* Turns the true number at `device` into the one that this thread is to hear. */
void numbering_answer(int *device);

/* The program has set a list that starts with this device, after the driver had started. For any
 * call. */
void numbering_follow_late_list(int device);
/* Once the driver has started: a child takes over what its rank has settled. For any call. */
void numbering_inherit(void);

#endif
