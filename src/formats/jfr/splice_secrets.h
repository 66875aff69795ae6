/* Masks secrets in the strings of the JDK's events while they are copied. */
#pragma once

#include "formats/jfr/metadata.h"

enum splice_secrets {
    SECRETS_KEPT, /* names of classes, methods and threads */
    SECRETS_IN_WORDS,
    SECRETS_IN_LINE, /* arguments joined by spaces: a secret may hold spaces, so it takes the rest with it */
    SECRETS_BY_NAME, /* a name, then its value */
    SECRETS_WHOLE,
};

/* Zero masks nothing. */
struct splice_masking {
    enum splice_secrets rule; /* for the next string */
    struct buffer text, masked;
};

/* Before each event or constant. */
void splice_masking_begin(struct splice_masking *masking, const struct jfr_type *type, bool is_event);
/* Copies one string. A failure is the cursor's or that of `out`. */
void splice_mask_string(struct splice_masking *masking, struct cursor *in, struct buffer *out);
void splice_masking_free(struct splice_masking *masking);
