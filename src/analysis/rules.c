#include "analysis/rule.h"
#include "base/util.h"

/* clang-format off */
const struct rule rules[] = {
    {"regex-compile", "A regular expression is compiled on every call",
     "Compile it once, into a static final Pattern. String.matches, replaceAll and split compile theirs on each call too.",
     .signs = GLOBS("java.util.regex.Pattern.compile", "java.util.regex.Pattern.<init>")},
    {"string-concat", "A string is built by repeated concatenation",
     "Each + or += copies all the text so far. Append to one StringBuilder, and make the string after the loop.",
     .signs = GLOBS("java.lang.StringConcatHelper.*", "java.lang.String$$StringConcat*", "java.lang.String.concat"),
     .least_share = 0.05},
    {"lock-contention", "Threads wait for a lock",
     "Hold the lock for less: move slow work out of it, split it by key, or use a concurrent structure.",
     .lenses = {LENS_LOCK, LENS_WORK}, .takes = is_lock_wait, .judge = judge_lock},
    {"pool-wait", "Threads wait for a pool",
     "Give each resource back sooner, and do no other slow work while holding one; then size the pool for the load.",
     .lenses = {LENS_WORK, LENS_LOCK}, .takes = is_wait, .judge = judge_wait, .least_share = 0.05,
     .signs = GLOBS("com.zaxxer.hikari.*.getConnection", "*.GenericObjectPool.borrowObject", "*.ConnectionPool.borrowConnection",
                    "com.mchange.*.checkoutResource", "*PoolingHttpClientConnectionManager*",
                    "java.util.concurrent.Semaphore.*cquire*")},
    {"gc-pressure", "Garbage collection takes much of the time",
     "Allocate less at the sites named, or give the heap more room (-Xmx).",
     .lenses = {LENS_ALLOC}, .find = find_gc_pressure},
};
/* clang-format on */

const size_t rule_count = COUNT_OF(rules);
_Static_assert(COUNT_OF(rules) <= MOST_RULES, "a word has a bit for each rule");
