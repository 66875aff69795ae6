#include "base/secrets.h"

#include "base/util.h"

#include <string.h>

enum {
    LONGEST_USER = 4096 /* of a URL, which keeps the time linear in the text */
};

/* Anywhere in a name, and as a whole word of it. The latter are parts of harmless words too. */
static const char *const parts[] = {"password",   "passwd",  "passphrase",    "secret",     "token",
                                    "credential", "apikey",  "accesskey",     "privatekey", "licensekey",
                                    "storepass",  "keypass", "authorization", "cookie",     "signature"};
static const char *const words[] = {"pass", "pwd",  "pw",  "key", "keys", "auth", "creds",
                                    "sig",  "salt", "pin", "dsn", "jaas", "jwt",  "bearer"};

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_in_name(char c)
{
    return is_upper(c) || is_lower(c) || is_among(c, "0123456789._-");
}

static bool is_space(char c)
{
    return is_among(c, " \t\r\n");
}

/* `word` is of small letters. */
static bool begins_with(const char *at, const char *end, const char *word)
{
    while (*word && at < end && (*at | 0x20) == *word)
        at++, word++;
    return !*word;
}

static bool parts_words(char before, char after)
{
    return !(is_lower(before) || is_upper(before)) || !(is_lower(after) || is_upper(after)) ||
           (is_lower(before) && is_upper(after));
}

bool secrets_is_name(const char *name, size_t size)
{
    const char *end = name + size;
    if (size > 2 && name[0] == '-' && name[1] == 'D')
        name += 2;
    for (const char *at = name; at < end; at++) {
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (begins_with(at, end, parts[i]))
                return true;
        for (size_t i = 0; i < COUNT_OF(words) && (at == name || parts_words(at[-1], *at)); i++) {
            size_t length = strlen(words[i]);
            if (begins_with(at, end, words[i]) &&
                (at + length == end || parts_words(at[length - 1], at[length])))
                return true;
        }
    }
    return false;
}

struct span {
    const char *from, *to;
};

/* A value runs to its word's end, since a password may hold any character, or to the quote that closes it. */
static struct span value_at(const char *at, const char *end, bool spaces_part)
{
    const char *to = at;
    if (spaces_part && at < end && is_among(*at, "\"'")) {
        const char *quote = memchr(at + 1, *at, (size_t)(end - at - 1));
        to = quote ? quote : end;
    }
    while (to < end && !(spaces_part && is_space(*to)))
        to++;
    return (struct span){at, to};
}

/* After "://": what lies before the host. A password may hold an '@' or a '/', and a lone name be a token. */
static struct span user_at(const char *at, const char *end, bool is_oracle)
{
    struct span user = {at, at};
    bool has_colon = false, has_password = is_oracle; /* what follows a colon is more than a port */
    end = at + min_u64((size_t)(end - at), LONGEST_USER);
    for (const char *next = at; next < end && !is_space(*next); next++) {
        if (*next == '/' && (user.to > at || !has_password))
            break;
        has_password |= has_colon && !is_among(*next, "0123456789");
        has_colon |= *next == ':';
        user.to = *next == '@' ? next : user.to;
    }
    return user;
}

/* After a name: `=value`, `: value`, `": "value"`, and for a flag ` value`. */
static struct span value_after(const char *name, const char *at, const char *end, bool spaces_part)
{
    bool is_flag = *name == '-' && at < end && is_space(*at);
    at += at < end && is_among(*at, "\"'");
    if (at == end || !(is_flag || is_among(*at, "=:")))
        return (struct span){at, at};
    bool is_header = *at++ == ':' || is_flag;
    while (is_header && at < end && *at == ' ')
        at++;
    if (is_flag && at < end && *at == '-')
        return (struct span){at, at};
    struct span value = value_at(at, end, spaces_part);
    bool is_scheme = value.to < end && (begins_with(at, end, "bearer") || begins_with(at, end, "basic"));
    return is_scheme ? (struct span){at, value_at(value.to + 1, end, spaces_part).to} : value;
}

/* The secret that the name from `name` to `at` introduces; empty if none. */
static struct span secret_after(const char *name, const char *at, const char *end, bool spaces_part)
{
    size_t size = (size_t)(at - name), left = (size_t)(end - at);
    if (left > 3 && !memcmp(at, "://", 3))
        return user_at(at + 3, end, false);
    /* Oracle's is jdbc:oracle:thin:user/password@host. */
    if (left > 1 && *at == ':' && size == 4 && !memcmp(name, "thin", 4))
        return user_at(at + 1, end, true);
    if (left && is_among(*at, "=:\"' ") && secrets_is_name(name, size))
        return value_after(name, at, end, spaces_part);
    return (struct span){at, at};
}

static void mask(struct buffer *out, const char *text, size_t size, bool spaces_part)
{
    const char *end = text + size, *copied = text;
    for (const char *at = text; at < end;) {
        const char *name = at;
        while (at < end && is_in_name(*at))
            at++;
        struct span secret = at > name ? secret_after(name, at, end, spaces_part) : (struct span){at, at};
        if (secret.to > secret.from) {
            buffer_append(out, copied, (size_t)(secret.from - copied));
            buffer_append_text(out, SECRETS_MASK);
            at = copied = secret.to;
        } else if (at == name) {
            at++;
        }
    }
    buffer_append(out, copied, (size_t)(end - copied));
}

void secrets_mask_text(struct buffer *out, const char *text, size_t size)
{
    mask(out, text, size, true);
}

void secrets_mask_value(struct buffer *out, const char *name, const char *value, size_t size)
{
    if (size && secrets_is_name(name, strlen(name)))
        buffer_append_text(out, SECRETS_MASK);
    else
        mask(out, value, size, false);
}

void secrets_mask_arguments(struct buffer *out, const char *arguments, size_t size)
{
    bool follows_flag = false;
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *word = arguments + at;
        length = strnlen(word, size - at);
        if (at)
            buffer_append_byte(out, ' ');
        if (follows_flag && *word != '-')
            buffer_append_text(out, SECRETS_MASK);
        else
            mask(out, word, length, false);
        follows_flag = *word == '-' && !memchr(word, '=', length) && secrets_is_name(word, length);
    }
}
