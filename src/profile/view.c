#include "profile/view.h"

#include "profile/names.h"
#include "profile/view_order.h"

#include <stdlib.h>
#include <string.h>

/* Something of the profile as a frame of the view, worked out when it is first met. */
struct label {
    uint32_t frame;
    uint8_t verdict; /* FILTER_INCLUDED, FILTER_EXCLUDED */
    bool known;
};

struct builder {
    struct view *view;
    const struct profile *profile;
    const struct view_options *options;
    const struct matcher *matcher;
    struct view_style style;
    struct label *frames, *threads, *classes; /* by the profile's ids */
    struct label truncated, no_stack;
    struct buffer name, stack;
};

/* Patterns see the name that `name` holds, with and without its suffix, whatever the format. */
static uint8_t judge(struct builder *builder, const char *suffix)
{
    const struct view_options *options = builder->options;
    struct buffer *name = &builder->name;
    if (!options->include.count && !options->exclude.count)
        return 0;
    unsigned verdict = filter_frame(options, builder->matcher, buffer_text(name));
    if (*suffix) {
        size_t size = name->size;
        buffer_append_text(name, suffix);
        verdict |= filter_frame(options, builder->matcher, buffer_text(name));
        name->size = size;
    }
    return (uint8_t)verdict;
}

/* Takes the name out of `name`. */
static struct label finish_label(struct builder *builder, unsigned type, const char *suffix, uint8_t verdict)
{
    struct buffer *name = &builder->name;
    name_flatten(name, 0);
    if (builder->style.separated)
        name_replace(name, 0, ';', '|');
    if (!builder->style.typed)
        buffer_append_text(name, suffix);
    uint32_t id = interner_add(&builder->view->name_store, name->data, name->size, 1);
    name->size = 0;
    return (struct label){view_frame(id, builder->style.typed ? type : 0), verdict, true};
}

static struct label label_frame(struct builder *builder, uint32_t id)
{
    const struct view_options *options = builder->options;
    struct buffer *name = &builder->name;
    unsigned type = profile_frame(builder->profile, id)->type;
    const char *suffix = name_suffix(type, options->annotate);
    name_frame(name, builder->profile, id, options, options->dot);
    uint8_t verdict = judge(builder, suffix);
    if (builder->style.dotted && !options->dot) {
        name->size = 0;
        name_frame(name, builder->profile, id, options, true);
    }
    bool marker = type == FRAME_NATIVE && !strncmp(buffer_text(name), "[break_", strlen("[break_"));
    return finish_label(builder, marker ? FRAME_MARKER : type, suffix, verdict);
}

static const struct label *thread_label(struct builder *builder, uint32_t id)
{
    if (!builder->threads[id].known) {
        name_thread(&builder->name, builder->profile, id);
        builder->threads[id] = finish_label(builder, FRAME_MARKER, "", judge(builder, ""));
    }
    return &builder->threads[id];
}

static const struct label *class_label(struct builder *builder, uint32_t id)
{
    if (!builder->classes[id].known) {
        const char *suffix = name_suffix(FRAME_INLINED, builder->style.separated);
        name_class(&builder->name, profile_string(builder->profile, id), builder->options, true);
        if (!builder->name.size)
            buffer_append_text(&builder->name, "[unknown]");
        builder->classes[id] = finish_label(builder, FRAME_INLINED, suffix, judge(builder, suffix));
    }
    return &builder->classes[id];
}

static const struct label *marker_label(struct builder *builder, struct label *label, const char *text)
{
    if (!label->known) {
        buffer_append_text(&builder->name, text);
        *label = finish_label(builder, FRAME_MARKER, "", judge(builder, ""));
    }
    return label;
}

struct path {
    uint32_t *frames;
    size_t depth;
    unsigned verdict;
};

static void push(struct path *path, const struct label *label)
{
    path->frames[path->depth++] = label->frame;
    path->verdict |= label->verdict;
}

static void reverse_from(struct path *path, size_t first)
{
    for (size_t low = first, high = path->depth - 1; low < high; low++, high--) {
        uint32_t frame = path->frames[low];
        path->frames[low] = path->frames[high];
        path->frames[high] = frame;
    }
}

static bool trace_path(struct builder *builder, const struct profile_sample *sample, struct path *path)
{
    enum {
        MOST_ADDED = 3 /* a thread, a marker and a class */
    };
    struct profile_stack stack = profile_stack(builder->profile, sample->stack);
    if (!buffer_reserve(&builder->stack, ((size_t)stack.depth + MOST_ADDED) * sizeof(uint32_t)))
        return false;
    *path = (struct path){.frames = (uint32_t *)builder->stack.data};

    if (builder->options->threads)
        push(path, thread_label(builder, sample->thread));
    size_t first = path->depth;
    if (stack.truncated)
        push(path, marker_label(builder, &builder->truncated, "[truncated]"));
    else if (!stack.depth)
        push(path, marker_label(builder, &builder->no_stack, "[no stack]"));
    for (uint32_t i = stack.depth; i--;) {
        struct label *label = &builder->frames[stack.frames[i]];
        if (!label->known)
            *label = label_frame(builder, stack.frames[i]);
        push(path, label);
    }
    if (sample->top_class)
        push(path, class_label(builder, sample->top_class));
    if (builder->options->reverse && builder->style.reversible)
        reverse_from(path, first);
    return true;
}

static bool add_sample(struct builder *builder, const struct profile_sample *sample)
{
    struct view *view = builder->view;
    struct path path;
    if (!trace_path(builder, sample, &path))
        return false;
    if (path.verdict != (builder->options->include.count ? FILTER_INCLUDED : 0))
        return true;
    uint32_t id = interner_add(&view->stack_store, path.frames, path.depth * sizeof *path.frames, 0);
    struct view_weight weight = {sample->weight.count,
                                 view->counted ? sample->weight.count : sample->weight.value};
    view_weight_add(&view->stacks[id].weight, weight);
    view_weight_add(&view->total, weight);
    view->state_values[sample->state] += weight.value;
    view->stack_count = view->stack_store.count;
    return !view->stack_store.failed;
}

static bool add_samples(struct builder *builder, unsigned states)
{
    const struct profile *profile = builder->profile;
    struct view *view = builder->view;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile_sample(profile, i);
        view->counted |= sample->event == view->event && sample->weight.count && !sample->weight.value;
    }
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile_sample(profile, i);
        bool wanted = sample->event == view->event && sample->weight.count && states >> sample->state & 1;
        if (wanted && !add_sample(builder, sample))
            return false;
    }
    return !builder->name.failed && !view->name_store.failed;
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

bool view_build(struct view *view, const struct profile *profile, const struct view_options *options,
                const struct matcher *matcher, struct view_style style, struct error *error)
{
    *view = (struct view){.profile = profile, .options = options};
    unsigned states;
    if (!filter_event(profile, options->event, &view->event, error) ||
        !filter_states(options->states, &states, error))
        return false;

    struct builder builder = {
        .view = view, .profile = profile, .options = options, .matcher = matcher, .style = style};
    size_t label_count = (size_t)profile->frames.count + profile->threads.count + profile->strings.count;
    struct label *labels = calloc(label_count, sizeof *labels);
    view->stacks = calloc((size_t)profile->samples.count + 1, sizeof *view->stacks);
    bool built = labels && view->stacks;
    if (built) {
        builder.frames = labels;
        builder.threads = builder.frames + profile->frames.count;
        builder.classes = builder.threads + profile->threads.count;
        built = add_samples(&builder, states);
    }
    free(labels);
    buffer_free(&builder.name);
    buffer_free(&builder.stack);
    view->least_value = share_rounded_up(view->total.value, options->min_width);
    return (built && view_order(view)) || error_set(error, "out of memory while merging the stacks");
}

void view_free(struct view *view)
{
    free(view->names);
    free(view->stacks);
    interner_free(&view->name_store);
    interner_free(&view->stack_store);
    *view = (struct view){0};
}
