/* kiln's page and SVG. docs/output.md describes their data. */
#include "base/map.h"
#include "base/util.h"
#include "formats/html_tree.h"
#include "formats/page/page.h"
#include "profile/summary.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define DAMAGED "the page's data is damaged; write the page again"

enum field {
    VERSION,
    MEASURE,
    EVENT,
    UNIT,
    SCALE,
    REVERSED,
    NAMES,
    TREE,
    BASE,
    CAVEATS,
    FIELDS
};
static const char *const keys[FIELDS] = {"version",  "measure", "event", "unit", "scale",
                                         "reversed", "names",   "tree",  "base", "caveats"};

struct payload {
    struct page *page;
    enum field field;
    struct buffer values[FIELDS + 1]; /* as text; the last takes what is not wanted */
};

static int take_key(void *context, const unsigned char *key, size_t size)
{
    struct payload *payload = context;
    for (payload->field = 0; payload->field < FIELDS; payload->field++)
        if (strlen(keys[payload->field]) == size && !memcmp(key, keys[payload->field], size))
            break;
    return true;
}

static int take_text(void *context, const char *text, size_t size)
{
    struct payload *payload = context;
    struct buffer *value = &payload->values[payload->field];
    if (payload->field == CAVEATS)
        summary_inherit_caveat(payload->page->profile, text, size);
    value->size = 0;
    buffer_append(value, text, size);
    return !value->failed;
}

static int take_string(void *context, const unsigned char *text, size_t size)
{
    return take_text(context, (const char *)text, size);
}

static int take_flag(void *context, int flag)
{
    return take_text(context, "1", flag != 0);
}

static bool parse_payload(struct payload *payload)
{
    static const yajl_callbacks callbacks = {.yajl_boolean = take_flag,
                                             .yajl_number = take_text,
                                             .yajl_string = take_string,
                                             .yajl_map_key = take_key};
    static const char opening[] = "<script id=\"profile\" type=\"application/json\">";
    struct page *page = payload->page;
    const char *start = strstr(page->text, opening), *end = start ? strstr(start, "</script>") : NULL;
    page->at = page->end;
    if (!end)
        return page_fail(page, "the page ends before its data does; copy it again");
    page->at = start + strlen(opening);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, payload);
    if (!parser)
        return page_fail(page, "out of memory");
    bool parsed =
        yajl_parse(parser, (const unsigned char *)page->at, (size_t)(end - page->at)) == yajl_status_ok;
    if (!parsed)
        page->at += yajl_get_bytes_consumed(parser);
    parsed = parsed && yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return parsed || page_fail(page, DAMAGED);
}

/* 64 for what is no digit. */
static unsigned digit_value(char digit)
{
    const char *found = strchr(HTML_DIGITS, digit);
    return found ? (unsigned)(64 - strlen(found)) : 64;
}

static bool read_names(struct page *page, const char *lines)
{
    while (*lines) {
        size_t size = strcspn(lines, "\n");
        if (digit_value(*lines) == 64)
            return page_fail(page, DAMAGED);
        if (!page_add_name(page, digit_value(*lines), lines + 1, size - 1))
            return false;
        lines += size + (lines[size] != 0);
    }
    return true;
}

struct walk {
    struct page *page;
    const char *at;
    bool damaged;          /* sticky; numbers are then 0 */
    struct buffer callers; /* for each frame of the path, its name's number plus 1 */
    struct map callees;    /* a caller and a place, to the frame plus 1; at place 0, how many there are */
};

static uint64_t next_number(struct walk *walk)
{
    uint64_t number = 0;
    for (unsigned shift = 0, digit; !walk->damaged && shift < 64 && (digit = digit_value(*walk->at)) < 64;
         shift += 5) {
        walk->at++;
        number |= (uint64_t)(digit % 32) << shift;
        if (digit < 32)
            return number;
    }
    walk->damaged = true;
    return 0;
}

static bool read_node(struct walk *walk)
{
    struct page *page = walk->page;
    const uint32_t *callers = (const uint32_t *)walk->callers.data;
    size_t depth = page_depth(page);
    uint64_t caller = callers && depth ? (uint64_t)callers[depth - 1] << 32 : 0;
    uint64_t token = next_number(walk), place = token / 2;
    if (!place) {
        place = map_get(&walk->callees, caller) + 1;
        uint64_t frame = min_u64(next_number(walk), UINT32_MAX);
        if (!map_put(&walk->callees, caller, place) || !map_put(&walk->callees, caller | place, frame + 1))
            return page_fail(page, "out of memory");
    }
    uint64_t known = place <= UINT32_MAX ? map_get(&walk->callees, caller | place) : 0;
    /* The page does not say which stacks ran in the other ways, so the main one stands for all. */
    for (uint64_t others = token % 2 ? next_number(walk) : 0; others; others &= others - 1)
        next_number(walk);
    if (!known || walk->damaged)
        return page_fail(page, DAMAGED);
    uint32_t frame = (uint32_t)(known - 1), number = view_frame_name(frame) + 1;
    walk->callers.size = page->path.size;
    buffer_append(&walk->callers, &number, sizeof number);
    return (!walk->callers.failed || page_fail(page, "out of memory")) &&
           page_push(page, view_frame_name(frame), view_frame_type(frame));
}

/* `scale` is 0 where weights only repeat the counts. */
static bool read_record(struct walk *walk, uint64_t scale)
{
    struct page *page = walk->page;
    uint64_t up = next_number(walk), head = next_number(walk);
    if (up > page_depth(page))
        return page_fail(page, DAMAGED);
    page->path.size -= up * sizeof(uint32_t);
    for (uint64_t down = head / 2; down; down--)
        if (!read_node(walk))
            return false;
    uint64_t value = next_number(walk), samples = next_number(walk);
    if (walk->damaged || __builtin_mul_overflow(value, scale, &value))
        return page_fail(page, DAMAGED);
    size_t size = page->path.size;
    bool done = (head % 2 == 0 || page_push(page, page_name_count(page) - 1, FRAME_MARKER)) &&
                page_add_stack(page, samples, value);
    page->path.size = size;
    return done;
}

/* The first pages name no event, only what they measure. */
static bool read_event(struct page *page, struct buffer *values)
{
    const char *name = buffer_text(&values[EVENT]), *measure = buffer_text(&values[MEASURE]),
               *unit = buffer_text(&values[UNIT]);
    bool counted = !strcmp(unit, "samples");
    struct profile_event how = {.unit = UNIT_COUNT};
    for (enum unit other = 0; other < UNIT_COUNT; other++)
        if (!strcmp(unit, unit_names[other]))
            how.unit = other;
    for (enum event_kind kind = 0; kind < EVENT_NAMED; kind++)
        if (!*name && !strcmp(measure, event_types[kind].measure))
            name = event_types[kind].name;
    if (counted)
        how.unit = page_usual_unit(name);
    return page_set_event(page, *name ? name : measure, how);
}

static bool read_payload(struct page *page, struct buffer *values)
{
    static const char narrow[] = "[narrow frames]";
    if (strcmp(buffer_text(&values[VERSION]), "1") != 0)
        return page_fail(page, "the page's data is not of version 1; read it with the kiln that wrote it");
    uint64_t scale = strtoull(buffer_text(&values[SCALE]), NULL, 10);
    if (!scale)
        return page_fail(page, DAMAGED);
    if (!strcmp(buffer_text(&values[UNIT]), "samples"))
        scale = 0;
    if (values[BASE].size)
        page_notice(page, "The page shows a diff; its baseline is not read");
    page->reversed = values[REVERSED].size;
    struct walk walk = {.page = page, .at = buffer_text(&values[TREE])};
    bool done = read_event(page, values) && read_names(page, buffer_text(&values[NAMES])) &&
                page_add_name(page, 0, narrow, strlen(narrow));
    while (done && *walk.at)
        done = read_record(&walk, scale);
    buffer_free(&walk.callers);
    map_free(&walk.callees);
    return done;
}

bool page_read_kiln(struct page *page)
{
    struct payload payload = {.page = page, .field = FIELDS};
    bool done = parse_payload(&payload) && read_payload(page, payload.values);
    for (size_t i = 0; i < COUNT_OF(payload.values); i++)
        buffer_free(&payload.values[i]);
    return done;
}
