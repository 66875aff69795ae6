/* The walker on a made-up JVM: a code heap, two methods and a stack, which can be damaged at will. */
#include "testing.h"

#include "agent/os/faults.h"
#include "agent/os/pages.h"
#include "agent/walk/methods.h"
#include "agent/walk/walker.h"

#include <signal.h>
#include <stdlib.h>

enum {
    SEGMENT_SHIFT = 7,
    FRAME_WORDS = 4,
    CODE = 128,
    CALL_END = 5,
    DEPTH = 10
};

struct fake_symbol {
    uint16_t refcount, hash, length;
    char text[26];
};

struct fake_method {
    void *body_link;
    uint64_t access;
    struct {
        void *pool;
        uint16_t code_size, name_index, signature_index, flags;
    } body;
    uint8_t code[8], lines[8];
    struct {
        void *holder;
        void *slots[3];
    } pool;
    void *holder_name;
    struct fake_symbol symbols[3];
};

struct fake_blob {
    const char *name;
    struct fake_method *method;
    uint32_t size, frame_size, frame_complete, code, end, compile_id, level, pcs, pcs_end, scopes, metadata;
    uint32_t pc_descs[2][2];
    uint8_t scope_bytes[8];
    struct fake_method *methods[2];
};

static struct {
    struct {
        uint32_t length, used;
        struct fake_blob blob;
        uint8_t rest[248 - sizeof(struct fake_blob)];
    } blocks[2]; /* an nmethod, and the interpreter */
    uint8_t segment_map[4];
    struct fake_method outer, inner;
    uintptr_t stack[128];
    uintptr_t beyond[1024]; /* a search may run past the stack, whose end it is not told */
} jvm;

static struct layout layout;
static struct walker walker;

static void make_method(struct fake_method *method, const char *name, uint16_t hash)
{
    const char *texts[] = {"Holder", name, "()V"};
    *method = (struct fake_method){&method->body,
                                   1,
                                   {&method->pool, 8, 1, 2, 1},
                                   {0},
                                   {0 << 3 | 7, 4 << 3 | 2},
                                   {&method->holder_name, {0, &method->symbols[1], &method->symbols[2]}},
                                   &method->symbols[0],
                                   {{0}}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        method->symbols[i] = (struct fake_symbol){1, hash, (uint16_t)strlen(texts[i]), {0}};
        memcpy(method->symbols[i].text, texts[i], strlen(texts[i]));
    }
}

#define BLOB(field) offsetof(struct fake_blob, field)

static void make_layout(void)
{
    uintptr_t heap = (uintptr_t)jvm.blocks, end = heap + sizeof jvm.blocks;
    layout = (struct layout){
        .interpreter_begin = (uintptr_t)&jvm.blocks[1].blob + CODE,
        .interpreter_end = end - 16,
        .code_begin = heap,
        .code_end = end,
        .call_stub_return = end - 8,
        .frame_bcp = FP_BCP,
        .symbol_mask = ~UINT64_C(0xffff),
        .anchor = {0, 8, 16, 0, -1},
        .method = {0, 8, 0},
        .body = {16, 0, 8, 10, 12, 14, 1},
        .pool = {8, 0, 0},
        .symbol = {4, 6, 0},
        .block = {8, 4, 0},
        .blob = {BLOB(name), BLOB(size), BLOB(frame_size), BLOB(frame_complete), ABSENT, BLOB(code),
                 BLOB(end), ABSENT, ABSENT},
        .nmethod = {BLOB(method),
                    BLOB(compile_id),
                    BLOB(level),
                    ABSENT,
                    BLOB(pcs),
                    BLOB(pcs_end),
                    ABSENT,
                    BLOB(scopes),
                    BLOB(metadata),
                    0,
                    {ABSENT, ABSENT},
                    {ABSENT, ABSENT}},
        .pc_desc = {8, 0, 4},
        .heap_count = 1,
        .heaps = {{heap, end, (uintptr_t)jvm.segment_map, SEGMENT_SHIFT}},
    };
}

static uintptr_t compiled_pc(void)
{
    return (uintptr_t)&jvm.blocks[0].blob + CODE + CALL_END;
}

/* `outer` calls `inner`, inlined, which calls `outer`. Under DEPTH such frames is an interpreted one, then
 * the JVM. */
static void make_jvm(void)
{
    memset(&jvm, 0, sizeof jvm);
    make_method(&jvm.outer, "outer", 1);
    make_method(&jvm.inner, "inner", 2);
    jvm.segment_map[1] = jvm.segment_map[3] = 1;
    jvm.blocks[0].used = jvm.blocks[1].used = 1;
    jvm.blocks[1].blob = (struct fake_blob){.name = "Interpreter", .size = 248};
    jvm.blocks[0].blob = (struct fake_blob){"nmethod",
                                            &jvm.outer,
                                            248,
                                            FRAME_WORDS,
                                            0,
                                            CODE,
                                            248,
                                            1,
                                            4,
                                            BLOB(pc_descs),
                                            BLOB(scope_bytes),
                                            BLOB(scope_bytes),
                                            BLOB(methods),
                                            {{CALL_END, 4}, {100, 4}},
                                            {0, 0, 1, 1, 1, 2, 5},
                                            {&jvm.outer, &jvm.inner}};
    memset((uint8_t *)compiled_pc() - CALL_END, 0xe8, 100);

    for (size_t frame = 1; frame <= DEPTH; frame++)
        jvm.stack[frame * FRAME_WORDS - 1] = frame < DEPTH ? compiled_pc() : layout.interpreter_begin;
    uintptr_t *fp = &jvm.stack[60], *entry_fp = &jvm.stack[80];
    jvm.stack[DEPTH * FRAME_WORDS - 2] = (uintptr_t)fp;
    fp[FP_METHOD / 8] = (uintptr_t)&jvm.inner;
    fp[FP_BCP / 8] = (uintptr_t)&jvm.inner.code[2];
    fp[0] = (uintptr_t)entry_fp;
    fp[1] = layout.call_stub_return;
    entry_fp[-1] = (uintptr_t)&jvm.stack[100];
}

static int set_up(void **state)
{
    (void)state;
    make_layout();
    make_jvm();
    walker = (struct walker){&layout, walker.libraries, pages_map(sizeof *walker.cache), 0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pages_unmap(walker.cache, sizeof *walker.cache);
    return 0;
}

static uint64_t entries[64];
static struct trace trace;

static enum walk_stop walk(void)
{
    struct machine machine = {.pc = compiled_pc(), .registers[REG_SP] = (uintptr_t)jvm.stack};
    trace = (struct trace){.entries = entries, .capacity = COUNT_OF(entries)};
    return walk_stack(&walker, &(struct walk_request){&machine, 0, 50, CSTACK_VM}, &trace);
}

static const struct method *method_at(unsigned index)
{
    void *record = cache_record(walker.cache, (uint32_t)entry_subject(entries[index]));
    if (entry_kind(entries[index]) == ENTRY_INTERPRETED)
        return record;
    return cache_record(walker.cache, ((const struct java_frame *)site_payload(record))->method);
}

static const char *name_at(unsigned index)
{
    return strchr(method_at(index)->data + method_at(index)->line_size, 0) + 1;
}

TEST(a_second_walk_decodes_nothing)
{
    assert_int_equal(walk(), WALK_WHOLE);
    assert_int_equal(trace.count, DEPTH + 1);
    assert_string_equal(name_at(1), "inner");
    assert_int_equal(entry_bci(entries[DEPTH]), 2);
    assert_int_equal(method_line(&layout, method_at(DEPTH), 2), 7);
    assert_int_equal(method_line(&layout, method_at(DEPTH), 5), 9);
    uint32_t records = walker.cache->records;
    assert_int_equal(walk(), WALK_WHOLE);
    assert_int_equal(walker.cache->records, records);
}

TEST(memory_that_is_used_again_gets_its_new_names)
{
    walk();
    const char *old = name_at(DEPTH);
    make_method(&jvm.inner, "innes", 3);
    jvm.blocks[0].blob.compile_id++;
    walk();
    assert_string_equal(name_at(1), "innes");
    assert_string_equal(name_at(DEPTH), "innes");
    assert_string_equal(old, "inner");
}

TEST(freed_code_is_not_believed_although_its_header_is_intact)
{
    walk();
    jvm.blocks[0].used = 0;
    assert_int_equal(walk(), BREAK_no_code);
}

TEST(a_top_frame_that_has_pushed_is_recovered_and_marked)
{
    memmove(jvm.stack + 3, jvm.stack, sizeof *jvm.stack * DEPTH * FRAME_WORDS);
    jvm.stack[3] = 0;
    assert_int_equal(walk(), WALK_WHOLE);
    assert_int_equal(entries[1], entry_make(ENTRY_MARK, MARK_GAP, 0));
    assert_int_equal(trace.count, DEPTH + 2);
}

TEST(a_full_cache_breaks_the_walk)
{
    while (cache_allocate(walker.cache, 1))
        continue;
    assert_true(cache_is_filling(walker.cache));
    assert_int_equal(walk(), BREAK_cache_full);
}

/* cmocka replaces the fault handlers around each test, so this one runs outside it. */
static bool survives_damage(void)
{
    enum {
        ROUNDS = 5000,
        WORDS = offsetof(__typeof__(jvm), beyond) / sizeof(uint64_t)
    };
    uint64_t seed = 1, *words = (uint64_t *)&jvm, stops[WALK_STOPS] = {0};
    for (unsigned round = 0; round < ROUNDS; round++) {
        set_up(NULL);
        for (unsigned damage = round % 8; damage--;) {
            uint64_t *word = &words[random_below(&seed, WORDS)];
            const uint64_t choices[] = {0,
                                        hash_mix(seed, 0),
                                        hash_mix(seed, 0) >> 20,
                                        *word ^ UINT64_C(1) << random_below(&seed, 64),
                                        (uintptr_t)&words[random_below(&seed, WORDS)],
                                        (uintptr_t)strlen};
            *word = choices[random_below(&seed, COUNT_OF(choices))];
        }
        enum walk_stop stop = walk();
        tear_down(NULL);
        if (stop == WALK_ON || stop >= WALK_STOPS || trace.count > trace.capacity)
            return false;
        stops[stop]++;
    }
    return stops[WALK_WHOLE] > ROUNDS / 8 && stops[BREAK_no_code] && stops[BREAK_interpreted] &&
           stops[BREAK_stack];
}

static bool survived;

TEST(any_damage_ends_in_a_named_stop)
{
    assert_true(survived);
}

int main(void)
{
    faults_install();
    struct libraries *libraries = libraries_create();
    walker.libraries = libraries;
    survived = survives_damage();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_second_walk_decodes_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(memory_that_is_used_again_gets_its_new_names, set_up, tear_down),
        cmocka_unit_test_setup_teardown(freed_code_is_not_believed_although_its_header_is_intact, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_top_frame_that_has_pushed_is_recovered_and_marked, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_full_cache_breaks_the_walk, set_up, tear_down),
        cmocka_unit_test(any_damage_ends_in_a_named_stop),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    libraries_destroy(libraries);
    return failures;
}
