/* Choosing and grouping samples by their labels. */
#pragma once

#include "options/options.h"
#include "profile/profile.h"

enum {
    PROFILE_MOST_LABELS = 64 /* of one sample; a reader leaves out the rest */
};

/* Gathers a sample's labels for profile_add_labels. Zero is empty. */
struct profile_label_list {
    struct profile_label items[PROFILE_MOST_LABELS];
    size_t count;
};

/* A key keeps its first value. Does nothing for an empty key or value. */
void profile_list_label(struct profile_label_list *list, uint32_t key, uint32_t value);

/* Whether these labels pass the selection's conditions: for each key that it names, one of them. */
bool labels_are_selected(const struct profile *profile, uint32_t labels);
/* The same by the keys that they have, for labels to which more may be added. */
bool labels_may_be_selected(const struct profile *profile, uint32_t labels);
/* Appends the frame that --group-by KEY gives them: [endpoint=/cart], or [no endpoint]. */
void labels_name_group(struct buffer *name, const struct profile *profile, uint32_t labels, const char *key);
/* Appends a line for each key of --label or --group-by that no sample has, and for what the agent has lost.
 */
void labels_caveats(const struct profile *profile, struct buffer *lines);
/* Sets the selection's parts for labels. `shown` says whether the output has them without being asked to. */
void labels_select(struct selection *selection, const struct options *options, bool shown);
