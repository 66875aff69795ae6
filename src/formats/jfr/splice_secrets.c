#include "formats/jfr/splice_secrets.h"

#include "base/secrets.h"
#include "formats/jfr/decode.h"
#include "formats/jfr/encode.h"

#include <string.h>

static const struct {
    const char *type;
    enum splice_secrets rule;
} rules[] = {
    {"jdk.InitialEnvironmentVariable", SECRETS_BY_NAME},
    {"jdk.InitialSystemProperty", SECRETS_BY_NAME},
    {"jdk.InitialSecurityProperty", SECRETS_BY_NAME},
    {"jdk.SecurityPropertyModification", SECRETS_BY_NAME},
    {"jdk.JVMInformation", SECRETS_IN_LINE},
    {"jdk.SystemProcess", SECRETS_IN_LINE},
    {"jdk.ProcessStart", SECRETS_IN_LINE},
    {"jdk.JavaAgent", SECRETS_IN_LINE},
    {"jdk.NativeAgent", SECRETS_IN_LINE},
    {"java.lang.String", SECRETS_IN_LINE}, /* where the JDK pools what Java code's events repeat */
};

void splice_masking_begin(struct splice_masking *masking, const struct jfr_type *type, bool is_event)
{
    masking->rule = is_event ? SECRETS_IN_WORDS : SECRETS_KEPT;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (!strcmp(type->name, rules[i].type))
            masking->rule = rules[i].rule;
}

void splice_mask_string(struct splice_masking *masking, struct cursor *in, struct buffer *out)
{
    struct buffer *text = &masking->text, *masked = &masking->masked;
    enum splice_secrets rule = masking->rule;
    uint64_t key, start = cursor_offset(in);
    uint8_t encoding = cursor_byte(in);
    cursor_seek(in, start, in->limit);
    text->size = masked->size = 0;
    bool is_key = jfr_string(in, text, &key);
    const char *bytes = buffer_text(text);
    size_t size = text->failed ? 0 : text->size;
    if (rule == SECRETS_BY_NAME)
        masking->rule = secrets_is_name(bytes, size) ? SECRETS_WHOLE : SECRETS_IN_LINE;

    if (rule == SECRETS_WHOLE && (size || is_key))
        buffer_append_text(masked, SECRETS_MASK);
    else if (rule == SECRETS_IN_WORDS)
        secrets_mask_text(masked, bytes, size);
    else
        secrets_mask_arguments(masked, bytes, size);

    out->failed |= text->failed || masked->failed;
    if (masked->size) {
        jfr_put_string(out, (const char *)masked->data, masked->size);
    } else if (is_key) {
        JFR_PUT(out, JFR_STRING_CONSTANT, key);
    } else {
        buffer_append_byte(out, encoding == JFR_STRING_NULL ? JFR_STRING_NULL : JFR_STRING_EMPTY);
    }
}

void splice_masking_free(struct splice_masking *masking)
{
    buffer_free(&masking->text);
    buffer_free(&masking->masked);
}
