#include "agent/session/summaries.h"

#include "base/hash.h"
#include "base/util.h"

enum {
    MOST_ROW_BYTES = 8 << 20,
    DOUBLING_BYTES = 1 << 20,
    MOST_DOUBLINGS = 20
};

struct row {
    struct jfr_sample sum;
    uint32_t observations;
};

uint64_t summaries_period_ns(uint64_t bytes)
{
    if (bytes < SUMMARIES_FROM_BYTES)
        return 0;
    return NS_PER_S << min_u64((bytes - SUMMARIES_FROM_BYTES) / DOUBLING_BYTES, MOST_DOUBLINGS);
}

void summaries_add(struct summaries *summaries, struct jfr_writer *writer, const struct jfr_sample *sample)
{
    const uint32_t fields[] = {sample->event,     sample->state,  sample->labels,
                               sample->top_class, sample->thread, sample->stack};
    uint64_t key = hash_bytes(0, fields, sizeof fields);
    uint64_t place = map_get(&summaries->places, key);
    struct row *row = place ? (struct row *)summaries->rows.data + place - 1 : NULL;
    if (row && row->sum.count <= INT32_MAX - sample->count) {
        uint64_t end_ns = max_u64(row->sum.time_ns + row->sum.span_ns, sample->time_ns + sample->span_ns);
        row->sum.time_ns = min_u64(row->sum.time_ns, sample->time_ns);
        row->sum.span_ns = end_ns - row->sum.time_ns;
        row->sum.count += sample->count;
        row->sum.value += sample->value;
        row->observations++;
        return;
    }
    if (summaries->rows.size + sizeof *row > MOST_ROW_BYTES)
        summaries_write(summaries, writer);
    if (!(row = buffer_extend(&summaries->rows, sizeof *row))) {
        jfr_write_summary(writer, sample, 1);
        return;
    }
    *row = (struct row){*sample, 1};
    map_put(&summaries->places, key, summaries->rows.size / sizeof *row);
}

void summaries_write(struct summaries *summaries, struct jfr_writer *writer)
{
    const struct row *rows = (const struct row *)summaries->rows.data;
    for (size_t i = 0; rows && i < summaries->rows.size / sizeof *rows; i++)
        jfr_write_summary(writer, &rows[i].sum, rows[i].observations);
    map_free(&summaries->places);
    buffer_free(&summaries->rows);
}
