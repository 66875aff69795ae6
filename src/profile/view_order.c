#include "profile/view_order.h"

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
    view->names = malloc(store->count * sizeof *view->names);
    uint32_t *ranks = malloc(store->count * sizeof *ranks);
    if (!view->names || !ranks) {
        free(ranks);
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
    free(ranks);
    return true;
}

static uint32_t shared_depth(const struct view_stack *a, const struct view_stack *b)
{
    uint32_t depth = 0, most = (uint32_t)min_u64(a->depth, b->depth);
    while (depth < most && !view_frame_name(a->frames[depth] ^ b->frames[depth]))
        depth++;
    return depth;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct view_stack *a = left, *b = right;
    uint32_t depth = shared_depth(a, b);
    if (depth < a->depth && depth < b->depth)
        return a->frames[depth] < b->frames[depth] ? -1 : 1;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return memcmp(a->frames, b->frames, a->depth * sizeof *a->frames);
}

/* The stacks before this one have been measured. */
static uint32_t wide_depth(const struct view *view, uint32_t index)
{
    const struct view_stack *stack = &view->stacks[index], *end = view->stacks + view->stack_count;
    if (index && stack[-1].wide < stack->shared)
        return stack[-1].wide;
    uint32_t depth = stack->depth;
    uint64_t value = stack->weight.value;
    for (const struct view_stack *next = stack + 1; value < view->least_value && depth > stack->shared;) {
        if (next < end && next->shared >= depth)
            value += next++->weight.value;
        else
            depth--;
    }
    return depth;
}

bool view_order(struct view *view)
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
    qsort(stacks, view->stack_count, sizeof *stacks, compare_stacks);
    for (uint32_t i = 1; i < view->stack_count; i++)
        stacks[i].shared = shared_depth(&stacks[i - 1], &stacks[i]);
    for (uint32_t i = 0; i < view->stack_count; i++)
        stacks[i].wide = wide_depth(view, i);
    return true;
}
