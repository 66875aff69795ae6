#include "base/secrets.h"
#include "base/util.h"
#include "testing.h"

#include <stdlib.h>
#include <string.h>

static void expect_masked(void (*mask)(struct buffer *, const char *, size_t), const char *text, size_t size,
                          const char *expected)
{
    struct buffer out = {0};
    mask(&out, text, size);
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}

static void names_are_judged_by_their_words(void **state)
{
    (void)state;
    static const char *const secret[] = {
        "db.password", "AWS_SECRET_ACCESS_KEY",          "apiKey", "-Dpass", "--pwd",
        "PGPASSWORD",  "javax.net.ssl.keyStorePassword", "X-Auth", "key1"};
    static const char *const harmless[] = {
        "",     "java.class.path", "monkey",          "author",           "bypass",
        "-Xmx", "keystore",        "spring.profiles", "-XX:+UseSpinning", "design"};
    for (size_t i = 0; i < COUNT_OF(secret); i++)
        assert_true(secrets_is_name(secret[i], strlen(secret[i])));
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        assert_false(secrets_is_name(harmless[i], strlen(harmless[i])));
}

static void text_loses_its_secrets_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"-Xmx1g -Dpassword=a,b;c -Dx=1", "-Xmx1g -Dpassword=*** -Dx=1"},
        {"--token abc --port 80", "--token *** --port 80"},
        {"--no-auth --port 80", NULL},
        {"password=\"a b\" next", "password=*** next"},
        {"{\"token\": \"a b\", \"n\": 1}", "{\"token\": *** \"n\": 1}"},
        {"Authorization: Bearer abc def", "Authorization: *** def"},
        {"-javaagent:a.jar=port=1,apikey=abc", "-javaagent:a.jar=port=1,apikey=***"},
        {"jdbc:mysql://db/x?user=a&password=b", "jdbc:mysql://db/x?user=a&password=***"},
        {"https://ann:p@s@host/a@b", "https://***@host/a@b"},
        {"amqp://ann:a/b@host/", "amqp://***@host/"},
        {"https://abc123@host", "https://***@host"},
        {"jdbc:oracle:thin:scott/tiger@db:1521/x", "jdbc:oracle:thin:***@db:1521/x"},
        {"jdbc:oracle:thin:@db:1521/x", NULL},
        {"http://host:8080/@ann file:///a@b", NULL},
        {"the password was wrong", NULL},
        {"password=", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_masked(secrets_mask_text, cases[i][0], strlen(cases[i][0]), cases[i][cases[i][1] != NULL]);
}

static void an_argument_is_masked_to_its_end(void **state)
{
    (void)state;
    static const char words[] = "java\0-Dsecret=a b\0--password\0c d\0--auth\0-v\0e f";
    expect_masked(secrets_mask_arguments, words, sizeof words,
                  "java -Dsecret=*** --password *** --auth -v e f");
}

/* Whatever surrounds it. The text has no terminator, so that a sanitizer sees any read past its end. */
static void a_named_secret_never_survives(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a", "-",   "=",    ":",    "://", "@",    "/",
                                         " ", "key", "thin", "\xff", "1",   "basic"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct buffer text = {0}, out = {0};
        for (int i = 0; i < 12; i++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            buffer_append_text(&text,
                               i == round % 12 ? " , password=Z" : pieces[(seed >> 33) % COUNT_OF(pieces)]);
        }
        char *exact = memcpy(malloc(text.size), text.data, text.size);
        secrets_mask_text(&out, exact, text.size);
        secrets_mask_arguments(&out, exact, text.size);
        assert_null(strchr(buffer_text(&out), 'Z'));
        free(exact);
        buffer_free(&text);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_judged_by_their_words),
        cmocka_unit_test(text_loses_its_secrets_and_nothing_else),
        cmocka_unit_test(an_argument_is_masked_to_its_end),
        cmocka_unit_test(a_named_secret_never_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
