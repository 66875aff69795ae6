#include "formats/html_tree.h"

#include "base/map.h"
#include "base/util.h"
#include "formats/json.h"

#include <inttypes.h>
#include <stdlib.h>

static const char digits[] = HTML_DIGITS;

enum {
    TYPES = 1 << VIEW_TYPE_BITS,
    MOST_KEPT = sizeof digits - 2, /* of the name before: what one digit can say */
};

struct encoder {
    struct buffer *out;
    const struct view *view;
    uint64_t scale, nodes;
    /* By the view's name, with the root after the last. */
    struct page_name {
        bool drawn;
        uint32_t number, callee_count;
    } * names;
    struct map callees; /* a caller's name and a frame, to the frame's place among its callees, from 1 */
    struct buffer base; /* a number for each record */
    bool failed;
};

static void put_number(struct buffer *out, uint64_t number)
{
    for (; number >= 32; number /= 32)
        buffer_append_byte(out, digits[32 + number % 32]);
    buffer_append_byte(out, digits[number]);
}

static uint64_t common_divisor(const struct view *view)
{
    uint64_t divisor = 0;
    for (uint32_t i = 0; i < view->stack_count; i++) {
        for (uint64_t other = view->stacks[i].weight.value; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor ? divisor : 1;
}

/* Only of frames that are drawn: what a filter took out does not travel with the page. */
static void put_names(struct encoder *encoder, struct sink *sink)
{
    const struct view *view = encoder->view;
    for (const struct view_stack *stack = view->stacks; stack < view->stacks + view->stack_count; stack++)
        for (uint32_t depth = stack->shared; depth < stack->wide; depth++)
            encoder->names[view_frame_name(stack->frames[depth])].drawn = true;

    const char *before = "";
    for (uint32_t i = 0, count = 0; i < view->name_count; i++) {
        const struct view_name *name = &view->names[i];
        if (!encoder->names[i].drawn)
            continue;
        /* Only ASCII is kept, where bytes and JavaScript's characters count alike. */
        size_t kept = 0;
        while (kept < MOST_KEPT && (signed char)before[kept] > 0 && before[kept] == name->text[kept])
            kept++;
        buffer_append_text(encoder->out, count ? "\\n" : "");
        buffer_append_byte(encoder->out, digits[kept]);
        json_append_escaped(encoder->out, name->text + kept, name->size - kept);
        sink_pass(sink);
        encoder->names[i].number = count++;
        before = name->text;
    }
}

static void put_highlighted(struct encoder *encoder)
{
    buffer_append_text(encoder->out, "\",\n\"highlighted\":\"");
    for (uint32_t i = 0; i < encoder->view->name_count; i++)
        if (encoder->names[i].drawn && encoder->view->names[i].highlighted)
            put_number(encoder->out, encoder->names[i].number);
}

uint64_t html_scale_base(const struct view *view, uint64_t value)
{
    double scaled = (double)value * view->base_scale + 0.5;
    return !value ? 0 : scaled < 0x1p63 ? max_u64((uint64_t)scaled, 1) : INT64_MAX;
}

unsigned html_weigh_types(const struct view *view, const struct view_stack *first, uint32_t depth,
                          uint64_t values[TYPES])
{
    const struct view_stack *stack = first, *end = view->stacks + view->stack_count;
    do
        values[view_frame_type(stack->frames[depth])] += stack->weight.value;
    while (++stack < end && stack->shared > depth);
    unsigned heaviest = 0;
    for (unsigned type = 1; type < TYPES; type++)
        heaviest = values[type] > values[heaviest] ? type : heaviest;
    return heaviest;
}

static void put_node(struct encoder *encoder, const struct view_stack *stack, uint32_t depth)
{
    uint64_t values[TYPES] = {0};
    unsigned main_type = html_weigh_types(encoder->view, stack, depth, values), others = 0;
    for (unsigned type = 0; type < TYPES; type++)
        others |= (unsigned)(values[type] && type != main_type) << type;

    uint32_t caller = depth ? view_frame_name(stack->frames[depth - 1]) : encoder->view->name_count;
    uint32_t frame = view_frame(encoder->names[view_frame_name(stack->frames[depth])].number, main_type);
    uint64_t key = (uint64_t)caller << 32 | frame, place = map_get(&encoder->callees, key);
    put_number(encoder->out, place * 2 + (others != 0));
    if (!place) {
        put_number(encoder->out, frame);
        encoder->failed |= !map_put(&encoder->callees, key, ++encoder->names[caller].callee_count);
    }
    if (others)
        put_number(encoder->out, others);
    for (unsigned type = 0; type < TYPES; type++)
        if (others >> type & 1)
            put_number(encoder->out, values[type] / encoder->scale);
    encoder->nodes++;
}

static bool is_cut(const struct view_stack *stack)
{
    return stack->wide < stack->depth;
}

static bool ends_alike(const struct view_stack *stack, const struct view_stack *next)
{
    return next->wide == stack->wide && next->shared >= stack->wide && is_cut(next) == is_cut(stack);
}

static void put_stacks(struct encoder *encoder, struct sink *sink)
{
    const struct view *view = encoder->view;
    const struct view_stack *stack = view->stacks, *end = stack + view->stack_count;
    for (uint32_t depth = 0; stack < end && !sink->failure; stack++) {
        uint32_t kept = stack->shared < stack->wide ? stack->shared : stack->wide;
        put_number(encoder->out, depth - kept);
        put_number(encoder->out, (uint64_t)(stack->wide - kept) * 2 + is_cut(stack));
        for (depth = kept; depth < stack->wide; depth++)
            put_node(encoder, stack, depth);
        struct view_weight weight = stack->weight, base = stack->base;
        while (stack + 1 < end && ends_alike(stack, stack + 1)) {
            view_weight_add(&weight, (++stack)->weight);
            view_weight_add(&base, stack->base);
        }
        if (view->baseline)
            put_number(&encoder->base, html_scale_base(view, base.value));
        put_number(encoder->out, weight.value / encoder->scale);
        put_number(encoder->out, weight.samples);
        sink_pass(sink);
    }
}

bool html_write_tree(struct sink *sink, const struct view *view)
{
    struct encoder encoder = {.out = &sink->bytes, .view = view, .scale = common_divisor(view)};
    encoder.names = calloc((size_t)view->name_count + 1, sizeof *encoder.names);
    if (!encoder.names)
        return false;
    buffer_printf(encoder.out, "\"scale\":%" PRIu64 ",\n\"names\":\"", encoder.scale);
    put_names(&encoder, sink);
    buffer_append_text(encoder.out, "\",\n\"tree\":\"");
    put_stacks(&encoder, sink);
    if (view->options->highlight)
        put_highlighted(&encoder);
    if (view->baseline) {
        buffer_append_text(encoder.out, "\",\n\"base\":\"");
        buffer_append(encoder.out, encoder.base.data, encoder.base.size);
    }
    encoder.failed |= encoder.base.failed;
    buffer_free(&encoder.base);
    buffer_printf(encoder.out, "\",\n\"nodes\":%" PRIu64, encoder.nodes);
    free(encoder.names);
    map_free(&encoder.callees);
    return !encoder.failed;
}
