#include "analysis/findings.h"
#include "base/util.h"

static void choose_main_lens(struct analysis *analysis)
{
    enum lens_kind recorded = LENS_KINDS;
    analysis->main_lens = LENS_KINDS;
    for (enum lens_kind kind = LENS_KINDS; kind--;) {
        const struct lens *lens = analysis_lens(analysis, kind);
        bool is_part = kind == LENS_CPU && lens->event == analysis_lens(analysis, LENS_WORK)->event;
        if (lens->event == EVENT_KINDS || is_part)
            continue;
        recorded = kind;
        if (lens->total.samples || lens->idle.samples)
            analysis->main_lens = kind;
    }
    if (analysis->main_lens == LENS_KINDS)
        analysis->main_lens = recorded;
    analysis->running_samples = analysis_lens(analysis, LENS_CPU)->total.samples;
}

static bool has_failed(const struct buffer *findings)
{
    bool failed = findings->failed;
    FOR_EACH_IN (const struct finding, finding, findings)
        failed |= finding->evidence.failed || finding->callers.failed || finding->advice.failed;
    return failed;
}

bool analysis_run(struct analysis *analysis, const struct profile *profile, const struct text_list *app)
{
    *analysis = (struct analysis){.profile = profile};
    if (!code_build(&analysis->code, profile, app) || !lenses_build(&analysis->lenses, &analysis->code))
        return false;
    choose_main_lens(analysis);
    rules_apply(analysis);
    hotspots_find(analysis);
    quality_judge(analysis);
    return !analysis->failed && !analysis->code.names.failed && !analysis->warnings.failed &&
           !has_failed(&analysis->findings) && !has_failed(&analysis->hotspots) &&
           !has_failed(&analysis->minor);
}

void analysis_free(struct analysis *analysis)
{
    FOR_EACH_IN (struct warning, warning, &analysis->warnings)
        buffer_free(&warning->text);
    buffer_free(&analysis->warnings);
    findings_free(&analysis->findings);
    findings_free(&analysis->hotspots);
    findings_free(&analysis->minor);
    lenses_free(&analysis->lenses);
    code_free(&analysis->code);
}

const char *analysis_recorder(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    return profile->facts.recorder ? profile_string(profile, profile->facts.recorder) : "an unknown recorder";
}

struct pause_totals analysis_pauses(const struct analysis *analysis, enum pause_kind kind)
{
    struct pause_totals totals = {0};
    for (uint32_t i = 0; i < analysis->profile->pauses.count; i++) {
        const struct profile_pause *pause = profile_pause(analysis->profile, i);
        if (pause->kind != kind)
            continue;
        totals.count++;
        totals.total_ns += pause->duration_ns;
        totals.longest_ns = max_u64(totals.longest_ns, pause->duration_ns);
    }
    return totals;
}
