#include "formats/jfr/splice.h"

#include <stdlib.h>

struct jfr_splice {
    int fd;
};

struct jfr_splice *jfr_splice_create(int fd, uint64_t from_ns, uint64_t to_ns)
{
    (void)fd, (void)from_ns, (void)to_ns;
    return calloc(1, sizeof(struct jfr_splice));
}

bool jfr_splice_add(struct jfr_splice *splice, const struct source *source, struct error *error)
{
    (void)splice;
    return error_set(error, "%s: this version cannot write it as JFR", source->name);
}

bool jfr_splice_finish(struct jfr_splice *splice, struct buffer *caveats, struct error *error)
{
    (void)splice, (void)caveats;
    return error_set(error, "this version cannot write JFR");
}

void jfr_splice_free(struct jfr_splice *splice)
{
    free(splice);
}
