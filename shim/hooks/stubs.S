/* The exported functions and the thunks. Each only says which one it is. hook_enter then puts the
 * arguments in an array and calls hook_dispatch(number, arguments, return address). */
#include "hook_rows.h"

    .text
    .set number, 0

.macro stub
    .p2align 4
#if defined(__x86_64__)
    endbr64
    mov $number, %r11d
    jmp hook_enter
#elif defined(__aarch64__)
    hint 34 /* bti c */
    mov w17, number
    b hook_enter
#endif
    .set number, number + 1
.endm

.macro exported name
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    stub
    .size \name, . - \name
.endm

/* One for each runtime, under that runtime's symbol version: a process may hold several, and after
 * a tail call the return address does not tell which one the caller is linked to. */
.macro hook name, runtime
.if \runtime == 0
    exported \name
.else
    exported versioned_\name\()_\runtime
.endif
.if \runtime == 11
    .symver versioned_\name\()_11, \name\()@libcudart.so.11.0
.elseif \runtime != 0
    .symver versioned_\name\()_\runtime, \name\()@libcudart.so.\runtime
.endif
.endm

    .p2align 4
    .cfi_startproc
#define HOOK(name, handler, letters, runtime, since) hook name, runtime;
    HOOKS

    .p2align 4
    .globl hook_thunks
    .hidden hook_thunks
hook_thunks:
.rept THUNK_COUNT
    stub
.endr

hook_enter:
#if defined(__x86_64__)
    sub $72, %rsp
    .cfi_adjust_cfa_offset 72
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
.irp offset, 0, 8, 16
    mov 80+\offset(%rsp), %rax
    mov %rax, 48+\offset(%rsp)
.endr
    mov %r11d, %edi
    mov %rsp, %rsi
    mov 72(%rsp), %rdx
    call hook_dispatch
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
    ret
#elif defined(__aarch64__)
    stp x29, x30, [sp, -96]!
    .cfi_def_cfa_offset 96
    .cfi_offset 29, -96
    .cfi_offset 30, -88
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    ldr x0, [sp, 96]
    str x0, [sp, 80]
    mov w0, w17
    add x1, sp, 16
    mov x2, x30
    bl hook_dispatch
    ldp x29, x30, [sp], 96
    .cfi_restore 29
    .cfi_restore 30
    .cfi_def_cfa_offset 0
    ret
#endif
    .cfi_endproc

#include "object_notes.inc"
