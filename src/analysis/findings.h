/* Gathers a lens's rows by site, for rules and for hot spots. Private to src/analysis. */
#pragma once

#include "analysis/analysis.h"
#include "base/map.h"
#include "base/words.h"

/* Zero is empty. */
struct gathering {
    struct buffer findings;
    struct map places;     /* by rule and site's name */
    struct interner lines; /* the weight of each finding's lines */
};

void gathering_add(struct gathering *gathering, const struct analysis *analysis, const struct rule *rule,
                   enum lens_kind lens, uint32_t row, struct site site);
/* Gives the findings their shares and lines, sorts their rows and them by weight, and hands them over. */
struct buffer gathering_end(struct gathering *gathering, struct analysis *analysis);

void finding_free(struct finding *finding);
void findings_free(struct buffer *findings);
/* By gain, then by share, then by name. */
void findings_rank(struct buffer *findings);
/* Adds a line of evidence. */
__attribute__((format(printf, 2, 3))) void finding_note(struct finding *finding, const char *format, ...);

/* The few heaviest of some names. Zero is empty. */
struct ranking {
    struct interner weights;
    double total;
};

struct ranked {
    uint32_t name; /* 0 where there are no more */
    double share;
};

void ranking_add(struct ranking *ranking, uint32_t name, double weight);
/* Takes the heaviest out. */
struct ranked ranking_take(struct ranking *ranking);
/* Appends up to three as "a (60%), b (30%)", and frees the ranking. */
void ranking_append(struct ranking *ranking, const struct analysis *analysis, struct buffer *text);

/* A value of a lens: "1.2 s", "30 MiB", "12,000". */
struct words lens_words(const struct lens *lens, double value);
/* As a name of the analysis's code. */
uint32_t class_name(struct analysis *analysis, uint32_t top_class);

/* The steps of analysis_run. */
void rules_apply(struct analysis *analysis);
void hotspots_find(struct analysis *analysis);
void quality_judge(struct analysis *analysis);
