/* dlsym looks at its return address to resolve RTLD_NEXT and RTLD_DEFAULT, so ours must leave by a
 * jump, which C does not guarantee. It asks dlsym_route(handle, name) where to, and on x86-64 first
 * lets names pass that cannot be ours, which start with cu, M or P. */
    .text
    .globl dlsym
    .type dlsym, %function
    .p2align 4
dlsym:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov dlsym_next(%rip), %rax
    test %rax, %rax
    jz 2f
    movzbl (%rsi), %ecx
    cmp $0x4d, %cl /* M */
    je 2f
    cmp $0x50, %cl /* P */
    je 2f
    cmp $0x63, %cl /* c */
    jne 1f
    cmpb $0x75, 1(%rsi) /* u */
    je 2f
1:  jmp *%rax
2:
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rsi /* aligns the stack */
    .cfi_adjust_cfa_offset 8
    call dlsym_route
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    jmp *%rax
#elif defined(__aarch64__)
    hint 34 /* bti c */
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset 29, -32
    .cfi_offset 30, -24
    stp x0, x1, [sp, 16]
    bl dlsym_route
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_restore 29
    .cfi_restore 30
    .cfi_def_cfa_offset 0
    br x16
#endif
    .cfi_endproc
    .size dlsym, . - dlsym

#include "object_notes.inc"
