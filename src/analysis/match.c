/* Applies the table of rules. */
#include "analysis/rule.h"
#include "base/util.h"

#include <stdlib.h>

#define LEAST_SHARE 0.03

enum {
    LEAST_OBSERVATIONS = 8
};

/* For a name, a bit for each rule. */
struct marks {
    uint64_t signs, needs, unless;
};

struct matching {
    struct analysis *analysis;
    struct marks *marks;
    uint64_t conditional, own_time;
};

enum lens_kind rule_lens(const struct analysis *analysis, const struct rule *rule)
{
    for (size_t i = 0; i < COUNT_OF(rule->lenses) && (!i || rule->lenses[i] != LENS_CPU); i++)
        if (analysis_lens(analysis, rule->lenses[i])->event != EVENT_KINDS)
            return rule->lenses[i];
    return LENS_KINDS;
}

static double ns_in(const struct analysis *analysis, enum lens_kind kind)
{
    const struct lens *lens = analysis_lens(analysis, kind);
    return lens->unit == UNIT_NS ? lens->total.value : 0;
}

double share_of_work(const struct analysis *analysis, double ns)
{
    double seen = ns_in(analysis, LENS_CPU) + ns_in(analysis, LENS_LOCK), work = ns_in(analysis, LENS_WORK);
    work = work > seen ? work : seen;
    /* Locks alone do not say how much else was done: take it to be one thread's time. */
    if (analysis_lens(analysis, LENS_CPU)->event == EVENT_KINDS)
        work += (double)analysis->profile->facts.duration_ns;
    return ns < work ? ns / work : ns > 0;
}

void rule_report(struct analysis *analysis, struct finding *finding, bool stands)
{
    struct buffer advice = {0}, *list = stands ? &analysis->findings : &analysis->minor;
    buffer_printf(&advice, "%s%s%s", finding->rule->advice, finding->advice.size ? " " : "",
                  buffer_text(&finding->advice));
    buffer_free(&finding->advice);
    buffer_text(&advice);
    finding->advice = advice;
    buffer_append(list, finding, sizeof *finding);
    if (list->failed)
        finding_free(finding);
}

static bool mark_names(struct matching *matching)
{
    const struct code *code = &matching->analysis->code;
    matching->marks = calloc(code->names.count, sizeof *matching->marks);
    for (size_t i = 0; matching->marks && i < rule_count; i++) {
        const struct rule *rule = &rules[i];
        uint64_t bit = UINT64_C(1) << i;
        matching->conditional |= rule->needs ? bit : 0;
        matching->own_time |= rule->own_time ? bit : 0;
        for (uint32_t name = 1; rule->signs && name < code->names.count; name++) {
            struct marks *marks = &matching->marks[name];
            const char *text = code_name(code, name);
            marks->signs |= globs_match(rule->signs, text) ? bit : 0;
            marks->needs |= rule->needs && globs_match(rule->needs, text) ? bit : 0;
            marks->unless |= rule->unless && globs_match(rule->unless, text) ? bit : 0;
        }
    }
    return matching->marks;
}

/* Of the `possible` rules, the one whose sign is outermost, and that frame. */
static const struct rule *match(const struct matching *matching, const struct row *row, uint64_t possible,
                                uint32_t *at)
{
    const struct code *code = &matching->analysis->code;
    struct profile_stack stack = profile_stack(code->profile, row->stack);
    struct marks all = {0};
    uint32_t top = 0, first_library = UINT32_MAX;
    for (; top < stack.depth; top++) {
        const struct method_facts *method = code_of(code, stack.frames[top]);
        if (method->origin == ORIGIN_APP)
            break;
        if (method->origin == ORIGIN_LIBRARY && !(matching->marks[method->name].signs & matching->own_time))
            first_library = (uint32_t)min_u64(first_library, top);
        all.signs |= matching->marks[method->name].signs;
        all.needs |= matching->marks[method->name].needs;
        all.unless |= matching->marks[method->name].unless;
    }
    possible &= all.signs & ~all.unless & (all.needs | ~matching->conditional);
    for (*at = top; possible && (*at)--;) {
        uint64_t here = possible & matching->marks[code_of(code, stack.frames[*at])->name].signs;
        for (here &= *at > first_library ? ~matching->own_time : here; here; here &= here - 1) {
            const struct rule *rule = &rules[__builtin_ctzll(here)];
            if (!rule->takes || rule->takes(matching->analysis, row))
                return rule;
        }
    }
    return NULL;
}

static const struct rule *match_without_signs(struct analysis *analysis, const struct row *row,
                                              uint64_t possible)
{
    for (; possible; possible &= possible - 1) {
        const struct rule *rule = &rules[__builtin_ctzll(possible)];
        if (!rule->signs && rule->takes && rule->takes(analysis, row))
            return rule;
    }
    return NULL;
}

/* What the blamed method calls that costs so much. */
static void note_calls(const struct matching *matching, struct finding *finding)
{
    struct analysis *analysis = matching->analysis;
    const struct lens *lens = analysis_lens(analysis, finding->lens);
    struct ranking signs = {0};
    FOR_EACH_IN (const uint32_t, index, &finding->rows) {
        const struct row *row = lens_row(lens, *index);
        uint32_t at;
        if (match(matching, row, UINT64_C(1) << (finding->rule - rules), &at))
            ranking_add(
                &signs,
                code_of(&analysis->code, profile_stack(analysis->profile, row->stack).frames[at])->name,
                row->sum.value);
    }
    if (!signs.weights.count)
        return;
    buffer_printf(&finding->evidence, "%s%s in ", lens_words(lens, finding->sum.value).text,
                  lens->unit == UNIT_COUNT ? " samples" : "");
    ranking_append(&signs, analysis, &finding->evidence);
    buffer_append_byte(&finding->evidence, '\n');
}

static void judge(const struct matching *matching, struct finding *finding)
{
    struct analysis *analysis = matching->analysis;
    const struct rule *rule = finding->rule;
    const struct lens *lens = analysis_lens(analysis, finding->lens);
    double least = rule->least_share > 0 ? rule->least_share : LEAST_SHARE;
    bool has_times = lens->total.batches[0] < lens->total.value * 0.99;
    bool lasts =
        !has_times || sum_share_during(&finding->sum, &lens->total, BATCHES * 2 / 3, BATCHES) >= least;
    /* One wait that never ends is a single observation, and no less sure for that. */
    bool sure = finding->lens == LENS_CPU
                    ? finding->share.low >= least && finding->sum.observations >= LEAST_OBSERVATIONS
                    : finding->share.value >= least &&
                          (finding->lens != LENS_WORK || finding->sum.samples >= LEAST_OBSERVATIONS);
    finding->gain =
        lens->unit == UNIT_NS ? share_of_work(analysis, finding->sum.value) : finding->share.value;
    bool stands = sure && (!rule->steady || lasts);
    if (stands)
        note_calls(matching, finding);
    rule_report(analysis, finding, stands && (!rule->judge || rule->judge(analysis, finding)));
}

static void apply_to(const struct matching *matching, enum lens_kind kind)
{
    struct analysis *analysis = matching->analysis;
    const struct lens *lens = analysis_lens(analysis, kind);
    struct gathering gathering = {0};
    uint64_t possible = 0;
    for (size_t i = 0; i < rule_count; i++)
        possible |= (uint64_t)(!rules[i].find && rule_lens(analysis, &rules[i]) == kind) << i;
    for (uint32_t i = 0, at; possible && i < lens->rows.count; i++) {
        const struct row *row = lens_row(lens, i);
        const struct rule *rule = match(matching, row, possible, &at);
        uint32_t from = rule ? at + 1 : 0;
        if (rule || (rule = match_without_signs(analysis, row, possible)))
            gathering_add(&gathering, analysis, rule, kind, i,
                          code_site(&analysis->code, profile_stack(analysis->profile, row->stack), from));
    }
    struct buffer found = gathering_end(&gathering, analysis);
    FOR_EACH_IN (struct finding, finding, &found)
        judge(matching, finding);
    buffer_free(&found);
}

void rules_apply(struct analysis *analysis)
{
    struct matching matching = {.analysis = analysis};
    if (!analysis->code.is_jvm)
        return;
    analysis->failed |= !mark_names(&matching);
    for (enum lens_kind kind = 0; matching.marks && kind < LENS_KINDS; kind++)
        apply_to(&matching, kind);
    free(matching.marks);
    for (size_t i = 0; i < rule_count; i++)
        if (rules[i].find)
            rules[i].find(analysis, &rules[i]);
    findings_rank(&analysis->findings);
    findings_rank(&analysis->minor);
}
