/* The linker marks a library for CET or BTI only if every object says that it is ready. */
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* the sizes of name and content, and NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
#if defined(__x86_64__)
    .long 0xc0000002, 4, 3, 0 /* X86_FEATURE_1_AND: IBT and SHSTK */
#else
    .long 0xc0000000, 4, 1, 0 /* AARCH64_FEATURE_1_AND: BTI */
#endif

    .section .note.GNU-stack, "", %progbits
