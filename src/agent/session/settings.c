#include "agent/session/settings.h"

#include "base/clock.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void write_number(struct jfr_writer *writer, const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    jfr_write_setting(writer, name, text);
}

static void write_settings(struct jfr_writer *writer, const struct sampler *sampler,
                           const struct cpu_source *cpu)
{
    static const char *const cstacks[] = {[CSTACK_VM] = "vm",
                                          [CSTACK_VMX] = "vmx",
                                          [CSTACK_DWARF] = "dwarf",
                                          [CSTACK_FP] = "fp",
                                          [CSTACK_NO] = "no"};
    const struct sampling_options *options = &sampler->options;
    bool has_cpu = cpu->engine != CPU_OFF;
    if (has_cpu || options->wall_interval_ns) {
        jfr_write_setting(writer, "event", has_cpu ? "cpu" : "wall");
        write_number(writer, "interval", has_cpu ? options->cpu_interval_ns : options->wall_interval_ns);
        jfr_write_setting(writer, "engine", has_cpu ? cpu_engine_name(cpu->engine) : "wall");
    }
    if (options->wall_interval_ns)
        write_number(writer, "wall", options->wall_interval_ns);
    if (has_cpu)
        jfr_write_setting(writer, "engineReason", cpu->reason.text);
    jfr_write_setting(writer, "walker", sampler->agct ? "agct" : "vm");
    jfr_write_setting(writer, "cstack", cstacks[options->cstack]);
    write_number(writer, "jstackdepth", options->depth);
    jfr_write_setting(writer, "alluser", options->all_user ? "true" : "false");
    if (options->threads)
        jfr_write_setting(writer, "threads", "true");
}

static void describe_events(const struct sampling_options *options, const struct cpu_source *cpu,
                            struct buffer *lines)
{
    if (cpu->engine != CPU_OFF)
        buffer_printf(lines, "Sampling cpu every %s with %s: %s\n",
                      units_format_time(options->cpu_interval_ns).text, cpu_engine_name(cpu->engine),
                      cpu->reason.text);
    if (options->wall_interval_ns)
        buffer_printf(lines, "Sampling wall every %s\n", units_format_time(options->wall_interval_ns).text);
}

void settings_write(struct jfr_writer *writer, const struct jvm *jvm, const struct sampler *sampler,
                    const struct cpu_source *cpu, struct buffer *notices)
{
    uint64_t now_ns = monotonic_ns();
    struct error line;
    jfr_write_jvm(writer, jvm->name, jvm->version, jvm->main_class, getpid());
    write_settings(writer, sampler, cpu);
    describe_events(&sampler->options, cpu, notices);
    if (cpu->fell_back) {
        error_set(&line, "CPU time was sampled by ctimer, without kernel frames: %s", cpu->reason.text);
        jfr_write_notice(writer, now_ns, line.text);
    }
    if (sampler->options.all_user && cpu->engine != CPU_OFF)
        jfr_write_notice(writer, now_ns, "CPU time spent in the kernel was not sampled (--all-user)");
    if (sampler->agct) {
        error_set(&line,
                  "Java stacks are walked by AsyncGetCallTrace, which breaks more of them and tells no frame "
                  "types: %s",
                  jvm->has_layout ? "as asked" : jvm->no_layout.text);
        jfr_write_notice(writer, now_ns, line.text);
        buffer_printf(notices, "%s\n", line.text);
    }
    if (!jvm->debug_info_known || (sampler->agct && jvm->debug_info_from))
        jfr_write_notice(writer, now_ns,
                         "An unknown share of the samples is in code compiled without debug information; "
                         "start the JVM with "
                         "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
}
