/* Finds the chunks, and in each the whole events. They are walked from the front and never by the links that
 * the header and the checkpoints give, so that a cut chunk reads like any other. */
#include "formats/jfr/reader.h"

#include "formats/jfr/chunk.h"
#include "formats/jfr/decode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW = 128 << 10
};

struct reader {
    struct jfr_chunk chunk;
    uint64_t size; /* of the input */
    bool cut;      /* the last chunk ends where the input does, or earlier, and not where its header says */
    unsigned whole_chunks;
    uint64_t first_ns, last_ns; /* the time that the chunks so far cover */
};

struct event {
    uint64_t type, end;
};

struct range {
    uint64_t from, to;
};

bool jfr_recognise(const void *start, size_t size)
{
    return size >= sizeof JFR_MAGIC && !memcmp(start, JFR_MAGIC, sizeof JFR_MAGIC);
}

/* Leaves the cursor on the event's fields, and unable to read past them. */
static inline bool enter_event(struct cursor *in, uint64_t at, uint64_t limit, struct event *event)
{
    cursor_seek(in, at, limit);
    uint64_t size = jfr_number(in);
    event->type = jfr_number(in);
    event->end = at + size;
    if (UNLIKELY(size > limit - at || event->end < cursor_offset(in))) {
        cursor_seek(in, at, limit);
        return cursor_fail(in, "an event's size does not fit its chunk; the file is damaged");
    }
    cursor_seek(in, cursor_offset(in), event->end);
    return !in->cause;
}

static bool has_magic(struct cursor *in, uint64_t at, uint64_t limit)
{
    uint8_t bytes[sizeof JFR_MAGIC];
    size_t size = min_u64(sizeof bytes, limit - at);
    cursor_seek(in, at, limit);
    return cursor_read(in, bytes, size) && !memcmp(bytes, JFR_MAGIC, size);
}

/* For a chunk whose header cannot say it: sets its end after the last whole event, and finds its metadata. */
static bool measure_chunk(struct reader *reader)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct event event;
    chunk->header.metadata = 0;
    chunk->end = chunk->start + JFR_HEADER_SIZE;
    while (chunk->end < reader->size && !has_magic(&chunk->in, chunk->end, reader->size) &&
           enter_event(&chunk->in, chunk->end, reader->size, &event)) {
        if (event.type == JFR_METADATA_EVENT)
            chunk->header.metadata = chunk->end - chunk->start;
        chunk->end = event.end;
    }
    return cursor_recover(&chunk->in);
}

static bool read_metadata(struct jfr_chunk *chunk)
{
    struct cursor *in = &chunk->in;
    struct event event;
    uint64_t offset = chunk->header.metadata;
    cursor_seek(in, chunk->start, chunk->end);
    if (offset < JFR_HEADER_SIZE || offset >= chunk->end - chunk->start)
        return cursor_fail(in, "the chunk's header puts its metadata outside it; the file is damaged");
    if (!enter_event(in, chunk->start + offset, chunk->end, &event) || event.type != JFR_METADATA_EVENT)
        return cursor_fail(in, "the chunk's metadata is not where its header says; the file is damaged");
    return jfr_metadata_read(&chunk->constants.metadata, in);
}

/* Takes in what a flush had appended when its writer died, before it could update the header: every event
 * that is whole and fits the metadata. */
static bool extend_chunk(struct reader *reader)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct cursor *in = &chunk->in;
    struct event event;
    while (chunk->end < reader->size && !has_magic(in, chunk->end, reader->size) &&
           enter_event(in, chunk->end, reader->size, &event)) {
        const struct jfr_type *type = jfr_type_of(&chunk->constants.metadata, event.type);
        struct jfr_row row;
        bool sound = event.type == JFR_CHECKPOINT_EVENT
                         ? jfr_constants_read(&chunk->constants, in)
                         : type && jfr_read_row(&chunk->constants.records, in, type, &row);
        if (!sound || cursor_left(in))
            break;
        chunk->end = event.end;
    }
    return cursor_recover(in) && !jfr_constants_failed(&chunk->constants);
}

/* Also notes where the facts are, which in most chunks is a small part. */
static bool read_constants(struct jfr_chunk *chunk, struct range *facts)
{
    struct event event;
    for (uint64_t at = chunk->start + JFR_HEADER_SIZE; at < chunk->end; at = event.end) {
        if (!enter_event(&chunk->in, at, chunk->end, &event))
            return false;
        const struct jfr_type *type = jfr_type_of(&chunk->constants.metadata, event.type);
        if (event.type == JFR_CHECKPOINT_EVENT) {
            if (!jfr_constants_read(&chunk->constants, &chunk->in))
                return false;
        } else if (type && jfr_fact_handlers[type->shape]) {
            *facts = (struct range){facts->to ? facts->from : at, event.end};
        }
    }
    return true;
}

static bool read_events(struct jfr_chunk *chunk, struct range range, jfr_handler *const *handlers)
{
    struct jfr_records *records = &chunk->constants.records;
    size_t constant_texts = records->texts.size;
    struct event event;
    for (uint64_t at = range.from; at < range.to; at = event.end) {
        if (!enter_event(&chunk->in, at, range.to, &event))
            return false;
        const struct jfr_type *type = jfr_type_of(&chunk->constants.metadata, event.type);
        if (!type || !handlers[type->shape] || event.type <= JFR_CHECKPOINT_EVENT)
            continue;
        struct jfr_row row;
        if (!jfr_read_row(records, &chunk->in, type, &row))
            return false;
        handlers[type->shape](chunk, type, row.slots);
        records->texts.size = constant_texts;
    }
    return !chunk->in.cause;
}

/* Chunks of two recorders may cover the same time, which then counts once. */
static void add_period(struct reader *reader, bool cut)
{
    const struct jfr_chunk *chunk = &reader->chunk;
    uint64_t start = chunk->header.start_ns;
    uint64_t end = start + (cut ? jfr_ticks_to_ns(chunk, chunk->latest_ticks) : chunk->header.duration_ns);
    if (cut && chunk->end - chunk->start >= chunk->header.size)
        end = max_u64(end, start + chunk->header.duration_ns);
    if (!start || end < start)
        return;
    if (end <= reader->first_ns || start >= reader->last_ns) {
        profile_add_period(chunk->profile, start, end - start);
    } else {
        if (start < reader->first_ns)
            profile_add_period(chunk->profile, start, reader->first_ns - start);
        if (end > reader->last_ns)
            profile_add_period(chunk->profile, reader->last_ns, end - reader->last_ns);
    }
    reader->first_ns = reader->last_ns ? min_u64(reader->first_ns, start) : start;
    reader->last_ns = max_u64(reader->last_ns, end);
}

static bool read_header(struct reader *reader)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct cursor *in = &chunk->in;
    uint8_t bytes[JFR_HEADER_SIZE];
    cursor_seek(in, chunk->start, reader->size);
    if (!cursor_read(in, bytes, sizeof bytes))
        return false;
    jfr_header_decode(&chunk->header, bytes);
    cursor_seek(in, chunk->start, reader->size);
    if (chunk->header.major != 2)
        return cursor_fail(in,
                           "kiln reads JFR format 2 (OpenJDK, async-profiler 2 and later); this is another");
    if (!chunk->header.ticks_per_second)
        return cursor_fail(in, "the chunk's clock has no frequency; the file is damaged");
    return true;
}

/* Reads the chunk at chunk->start, and sets chunk->end after what it could use. */
static bool read_chunk(struct reader *reader)
{
    struct jfr_chunk *chunk = &reader->chunk;
    const struct jfr_header *header = &chunk->header;
    if (!read_header(reader))
        return false;
    bool cut =
        header->size < JFR_HEADER_SIZE || header->size > reader->size - chunk->start || !header->metadata;
    chunk->end = chunk->start + header->size;
    if (cut && !measure_chunk(reader))
        return false;
    reader->cut |= cut || header->unfinished;
    if (!header->metadata)
        return true; /* the cut took it, and with it the meaning of every event */

    struct range facts = {0};
    if (!read_metadata(chunk) || !read_constants(chunk, &facts))
        return false;
    reader->whole_chunks += !cut;
    uint64_t declared_end = chunk->end;
    jfr_facts_begin(chunk);
    if (!cut && (chunk->recorder == RECORDER_KILN || header->unfinished) && !extend_chunk(reader))
        return false;
    if (chunk->end != declared_end) {
        facts = (struct range){facts.to ? facts.from : declared_end, chunk->end};
        reader->cut = cut = true;
    }
    chunk->latest_ticks = 0;
    if (!read_events(chunk, facts, jfr_fact_handlers) || !jfr_facts_end(chunk) ||
        !read_events(chunk, (struct range){chunk->start + JFR_HEADER_SIZE, chunk->end}, jfr_sample_handlers))
        return false;
    add_period(reader, cut);
    return !jfr_constants_failed(&chunk->constants) && !profile_failed(chunk->profile);
}

static bool report_cut(const struct reader *reader, const char *name, struct error *error)
{
    const struct jfr_chunk *chunk = &reader->chunk;
    if (!chunk->sample_events && !reader->whole_chunks)
        return error_set(error,
                         "%.300s: offset %" PRIu64
                         ": the recording is cut short before any sample that can be "
                         "read; copy it again once it is finished",
                         name, reader->size);
    struct error notice;
    error_set(&notice,
              "%.300s is cut short or unfinished at offset %" PRIu64
              "; samples or their stacks may be missing",
              name, chunk->start);
    profile_add_notice(chunk->profile, profile_add_text(chunk->profile, notice.text));
    return true;
}

/* A false result with no error text is the cursor's failure, or a want of memory. */
static bool read_chunks(struct reader *reader, struct error *error)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct cursor *in = &chunk->in;
    if (!reader->size || !has_magic(in, 0, reader->size)) {
        cursor_seek(in, 0, reader->size);
        return cursor_fail(in, reader->size ? "not a JFR recording; if it is compressed, unpack it first"
                                            : "the file is empty");
    }
    while (reader->size - chunk->start >= JFR_HEADER_SIZE && has_magic(in, chunk->start, reader->size)) {
        jfr_constants_free(&chunk->constants);
        if (!read_chunk(reader))
            return false;
        chunk->start = chunk->end;
    }
    if (in->cause)
        return false;
    if ((reader->cut || chunk->start < reader->size) && !report_cut(reader, in->source->name, error))
        return false;
    return !profile_failed(chunk->profile);
}

bool jfr_read(struct profile *profile, const struct source *source, struct error *error)
{
    struct error own = {""};
    struct reader *reader = calloc(1, sizeof *reader);
    bool ok = reader && !profile_failed(profile) && cursor_open(&reader->chunk.in, source, WINDOW);
    if (ok) {
        reader->size = source->size;
        reader->chunk.profile = reader->chunk.constants.profile = profile;
        ok = read_chunks(reader, &own);
    }
    bool memory = !reader || profile_failed(profile) || jfr_constants_failed(&reader->chunk.constants);
    if (!ok && own.text[0])
        *error = own;
    else if (!ok && !memory && reader->chunk.in.cause)
        cursor_error(&reader->chunk.in, error);
    else if (!ok)
        error_set(error, "out of memory while reading %s", source->name);
    if (reader) {
        jfr_constants_free(&reader->chunk.constants);
        cursor_close(&reader->chunk.in);
    }
    free(reader);
    return ok;
}
