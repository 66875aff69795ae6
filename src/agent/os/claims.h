/* The descriptors that a session keeps open. They have a mark, by which preload/descriptors.c tells them from
 * the program's. It is the signal for asynchronous input, which none of them asks for. */
#pragma once

enum {
    CLAIM_SIGNAL = 63
};

/* Not for a copy of one of the program's descriptors, which would share the mark. */
void claim_descriptor(int fd);

/* For a program that counts on getting the numbers below `end`, or takes them with dup2. */
void claims_avoid_below(int end);
/* Gives `fd`, or the number that it has been moved to, out of such a program's way. */
int descriptor_move_up(int fd);
