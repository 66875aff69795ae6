#include "profile/view_order.h"

#include "base/bulk.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct view_name *)a)->text, ((const struct view_name *)b)->text);
}

/* Renumbers the frames too, so that comparing their numbers compares their names. */
static bool sort_names(struct view *view)
{
    const struct interner *store = &view->name_store;
    view->names = bulk_alloc(store->count * sizeof *view->names);
    uint32_t *ranks = bulk_alloc(store->count * sizeof *ranks);
    if (!view->names || !ranks) {
        bulk_free(ranks);
        return false;
    }
    view->name_count = store->count;
    for (uint32_t i = 0; i < store->count; i++)
        view->names[i] =
            (struct view_name){interner_item(store, i), (uint32_t)interner_size(store, i) - 1, i, false};
    qsort(view->names, store->count, sizeof *view->names, compare_names);
    for (uint32_t i = 0; i < store->count; i++)
        ranks[view->names[i].arrival] = i;

    uint32_t *frames = (uint32_t *)view->stack_store.items.data;
    for (size_t i = 0, count = view->stack_store.items.size / sizeof *frames; i < count; i++)
        frames[i] = view_frame(ranks[view_frame_name(frames[i])], view_frame_type(frames[i]));
    bulk_free(ranks);
    return true;
}

/* They are known to share `depth` frames. */
static uint32_t shared_depth(const struct view_stack *a, const struct view_stack *b, uint32_t depth)
{
    uint32_t most = (uint32_t)min_u64(a->depth, b->depth);
    while (depth < most && !view_frame_name(a->frames[depth] ^ b->frames[depth]))
        depth++;
    return depth;
}

static bool precedes(const struct view_stack *a, const struct view_stack *b, uint32_t shared)
{
    if (shared < a->depth && shared < b->depth)
        return a->frames[shared] < b->frames[shared];
    if (a->depth != b->depth)
        return a->depth < b->depth;
    return memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) < 0;
}

/* A stack in a sorted run, and how many frames it shares with the one before. */
struct ranked {
    uint32_t index, shared;
};

/* Of two stacks, the one that shares more with the last that was taken comes first. So the long common
 * beginnings of stacks are compared once, and not at each step of the sort. */
static void merge(const struct view_stack *stacks, struct ranked *a, struct ranked *middle,
                  struct ranked *end, struct ranked *out)
{
    struct ranked *b = middle;
    while (a < middle && b < end) {
        if (a->shared != b->shared) {
            *out++ = a->shared > b->shared ? *a++ : *b++;
            continue;
        }
        uint32_t shared = shared_depth(&stacks[a->index], &stacks[b->index], a->shared);
        bool takes_a = precedes(&stacks[a->index], &stacks[b->index], shared);
        (takes_a ? b : a)->shared = shared;
        *out++ = takes_a ? *a++ : *b++;
    }
    out = mempcpy(out, a, (size_t)(middle - a) * sizeof *a);
    memcpy(out, b, (size_t)(end - b) * sizeof *b);
}

/* Sets `shared` too. */
static bool sort_stacks(struct view *view)
{
    size_t count = view->stack_count;
    if (!count)
        return true;
    struct ranked *room = bulk_alloc(2 * count * sizeof *room);
    struct view_stack *sorted = bulk_alloc(count * sizeof *sorted);
    if (room && sorted) {
        struct ranked *from = room, *to = room + count;
        for (size_t i = 0; i < count; i++)
            from[i] = (struct ranked){(uint32_t)i, 0};
        for (size_t run = 1; run < count; run *= 2) {
            for (size_t i = 0; i < count; i += 2 * run)
                merge(view->stacks, from + i, from + min_u64(i + run, count),
                      from + min_u64(i + 2 * run, count), to + i);
            struct ranked *merged = to;
            to = from;
            from = merged;
        }
        for (size_t i = 0; i < count; i++) {
            sorted[i] = view->stacks[from[i].index];
            sorted[i].shared = from[i].shared;
        }
        memcpy(view->stacks, sorted, count * sizeof *sorted);
    }
    bool done = room && sorted;
    bulk_free(room);
    bulk_free(sorted);
    return done;
}

static uint64_t saturate(double value)
{
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}

struct view_weight view_coarsen(const struct view *view, bool counts_grains, struct view_weight weight,
                                double *rest)
{
    double grain = view->options->grain;
    double amount = (double)(view->options->total ? weight.value : weight.samples);
    if (!(amount > 0))
        return (struct view_weight){0};
    uint64_t grains = saturate(*rest + amount / grain + 0.5);
    *rest += amount / grain - (double)grains;
    if (counts_grains || !grains)
        return (struct view_weight){grains, grains};
    double factor = (double)grains * grain / amount;
    return (struct view_weight){max_u64(saturate((double)weight.samples * factor + 0.5), 1),
                                max_u64(saturate((double)weight.value * factor + 0.5), 1)};
}

static void coarsen_stacks(struct view *view, bool counts_grains)
{
    uint32_t kept = 0;
    double rest = 0, base_rest = 0;
    view->total = view->base_total = (struct view_weight){0};
    for (uint32_t i = 0; i < view->stack_count; i++) {
        struct view_stack stack = view->stacks[i];
        stack.weight = view_coarsen(view, counts_grains, stack.weight, &rest);
        stack.base = view_coarsen(view, counts_grains, stack.base, &base_rest);
        view_weight_add(&view->total, stack.weight);
        view_weight_add(&view->base_total, stack.base);
        stack.shared = kept ? shared_depth(&view->stacks[kept - 1], &stack, 0) : 0;
        if (stack.weight.samples || stack.base.samples)
            view->stacks[kept++] = stack;
    }
    view->stack_count = kept;
}

static uint64_t share_rounded_up(uint64_t whole, double percent)
{
    double exact = (double)whole * percent / 100;
    if (!(exact > 0))
        return 0;
    if (exact >= (double)whole)
        return whole;
    return (uint64_t)exact + ((double)(uint64_t)exact < exact);
}

/* In a diff, what was large in the baseline is kept too. */
static uint64_t width_of(const struct view *view, const struct view_stack *stack)
{
    return max_u64(stack->weight.value, saturate((double)stack->base.value * view->base_scale));
}

/* The stacks before this one have been measured. */
static uint32_t wide_depth(const struct view *view, uint32_t index)
{
    const struct view_stack *stack = &view->stacks[index], *end = view->stacks + view->stack_count;
    if (index && stack[-1].wide < stack->shared)
        return stack[-1].wide;
    uint32_t depth = stack->depth;
    uint64_t value = width_of(view, stack);
    for (const struct view_stack *next = stack + 1; value < view->least_value && depth > stack->shared;) {
        if (next < end && next->shared >= depth)
            value += width_of(view, next++);
        else
            depth--;
    }
    return depth;
}

bool view_order(struct view *view, struct view_style style)
{
    if (!view->stack_count)
        return true;
    if (!sort_names(view))
        return false;
    struct view_stack *stacks = view->stacks;
    for (uint32_t i = 0; i < view->stack_count; i++) {
        stacks[i].frames = interner_item(&view->stack_store, i);
        stacks[i].depth = (uint32_t)(interner_size(&view->stack_store, i) / sizeof(uint32_t));
    }
    if (!sort_stacks(view))
        return false;
    if (view->options->grain > 0)
        coarsen_stacks(view, style.separated);
    view->least_value = share_rounded_up(view->total.value, view->options->min_width);

    for (uint32_t i = 0; i < view->stack_count; i++)
        stacks[i].wide = wide_depth(view, i);
    return true;
}
