/* The container of a .nettrace file, versions 4 and 5: its objects, blocks and event headers. */
#pragma once

#include "base/cursor.h"

struct nettrace_header {
    uint64_t start_ns; /* since 1970, at start_ticks; 0 where the date is not sound */
    uint64_t start_ticks, ticks_per_s;
    uint32_t pointer_size, pid, interval_ns;
};

enum nettrace_block_kind {
    NETTRACE_EVENTS,
    NETTRACE_METADATA,
    NETTRACE_STACKS,
    NETTRACE_SEQUENCE_POINT,
    NETTRACE_OTHER,
};

struct nettrace_block {
    enum nettrace_block_kind kind;
    uint64_t end; /* of its content, which may lie beyond the end of a cut file */
};

struct nettrace_event {
    uint32_t metadata, sequence, stack, size;
    uint64_t thread, capturing_thread, ticks;
    bool compressed;
    uint64_t next, limit; /* offsets of the next event and of the block's end */
};

/* A little-endian number of at most 8 bytes. */
uint64_t nettrace_number(struct cursor *in, unsigned size);
/* Leaves `block` ready for nettrace_next_block. */
bool nettrace_read_header(struct cursor *in, struct nettrace_header *header, struct nettrace_block *block);
/* Limits the cursor to the content of the block after `block`. False at the end mark and after a failure. */
bool nettrace_next_block(struct cursor *in, struct nettrace_block *block);
/* At the start of a block of events or metadata. */
struct nettrace_event nettrace_events(struct cursor *in);
/* Limits the cursor to the next event's payload. False at the end of the block and after a failure. */
bool nettrace_next_event(struct cursor *in, struct nettrace_event *event);
