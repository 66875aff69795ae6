/* Where the working threads' time and memory go, fault or not. */
#include "analysis/findings.h"

#include <string.h>

enum {
    MOST_OF_MAIN = 10,
    MOST_OF_OTHERS = 5,
    FEWEST_OF_OTHERS = 30 /* samples */
};

#define LEAST_SHARE 0.01

/* Past any recursion and any wrapper. */
static uint32_t caller_of(const struct code *code, struct profile_stack stack, uint32_t at)
{
    for (uint32_t i = at + 1; i < stack.depth; i++) {
        const struct method_facts *method = code_of(code, stack.frames[i]);
        if (method->origin != ORIGIN_NONE && method->name != code_of(code, stack.frames[at])->name)
            return method->name;
    }
    return 0;
}

static void describe(struct analysis *analysis, struct finding *spot)
{
    const struct lens *lens = analysis_lens(analysis, spot->lens);
    const struct code *code = &analysis->code;
    struct ranking callers = {0}, callees = {0};
    FOR_EACH_IN (const uint32_t, index, &spot->rows) {
        const struct row *row = lens_row(lens, *index);
        struct profile_stack stack = profile_stack(analysis->profile, row->stack);
        uint32_t at = code_blame(code, stack, 0), above = at;
        bool is_frame = at < stack.depth && code_of(code, stack.frames[at])->name == spot->site.name;
        while (is_frame && above && code_of(code, stack.frames[above - 1])->origin == ORIGIN_NONE)
            above--;
        ranking_add(&callers, is_frame ? caller_of(code, stack, at) : 0, row->sum.value);
        uint32_t callee = is_frame && above ? code_of(code, stack.frames[above - 1])->name : 0;
        ranking_add(&callees, row->top_class ? class_name(analysis, row->top_class) : callee, row->sum.value);
    }
    struct ranked next;
    for (int i = 0; i < 3 && (next = ranking_take(&callers)).name && (!i || next.share >= 0.05); i++)
        buffer_printf(&spot->callers, "%s (%s)\n", code_name(code, next.name),
                      words_percent(next.share).text);
    interner_free(&callers.weights);
    if (callees.weights.count) {
        buffer_append_text(&spot->evidence, lens_row(lens, 0)->top_class ? "Classes: " : "Spent in ");
        ranking_append(&callees, analysis, &spot->evidence);
        buffer_append_byte(&spot->evidence, '\n');
    }
}

static void find_in(struct analysis *analysis, enum lens_kind kind)
{
    const struct lens *lens = analysis_lens(analysis, kind);
    struct gathering gathering = {0};
    for (uint32_t i = 0; i < lens->rows.count; i++) {
        struct profile_stack stack = profile_stack(analysis->profile, lens_row(lens, i)->stack);
        gathering_add(&gathering, analysis, NULL, kind, i, code_site(&analysis->code, stack, 0));
    }
    struct buffer spots = gathering_end(&gathering, analysis);
    size_t left = kind == analysis->main_lens ? MOST_OF_MAIN : MOST_OF_OTHERS;
    FOR_EACH_IN (struct finding, spot, &spots) {
        if (!left || (spot->share.value < LEAST_SHARE && spot != (struct finding *)spots.data))
            break;
        left--;
        describe(analysis, spot);
        buffer_append(&analysis->hotspots, spot, sizeof *spot);
        if (!analysis->hotspots.failed)
            *spot = (struct finding){0};
    }
    findings_free(&spots);
}

void hotspots_find(struct analysis *analysis)
{
    if (analysis->main_lens == LENS_KINDS)
        return;
    find_in(analysis, analysis->main_lens);
    for (enum lens_kind kind = 0; kind < LENS_KINDS; kind++) {
        bool is_part = kind == LENS_CPU &&
                       analysis_lens(analysis, kind)->event == analysis_lens(analysis, LENS_WORK)->event;
        if (kind != analysis->main_lens && !is_part &&
            analysis_lens(analysis, kind)->total.samples >= FEWEST_OF_OTHERS)
            find_in(analysis, kind);
    }
}
