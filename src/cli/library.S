/* The agent, carried inside the command so that one file is enough. */
    .section .rodata
    .balign 8
    .globl embedded_library, embedded_library_size
embedded_library_size:
    .quad .Lend - embedded_library
embedded_library:
    .incbin KILN_LIBRARY_FILE
.Lend:

    .section .note.GNU-stack, "", %progbits
