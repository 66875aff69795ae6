/* The flame graph and the call tree: the viewer's page around its data. */
#include "formats/html.h"

#include "base/util.h"
#include "formats/html_tree.h"
#include "formats/json.h"
#include "formats/viewer_page.h"

#include <inttypes.h>
#include <string.h>

enum {
    PAYLOAD_VERSION = 1
};

static void put_text(struct buffer *json, const char *key, const char *text)
{
    buffer_printf(json, "\"%s\":", key);
    json_append_string(json, text);
    buffer_append_byte(json, ',');
}

static void put_flag(struct buffer *json, const char *key, bool value)
{
    buffer_printf(json, "\"%s\":%s,", key, value ? "true" : "false");
}

static void put_facts(struct buffer *json, const struct summary *summary)
{
    buffer_append_text(json, "\"facts\":[");
    for (size_t i = 0; i < summary->fact_count; i++) {
        buffer_printf(json, "%s[\"%s\",", i ? "," : "", summary->facts[i].label);
        json_append_string(json, (const char *)summary->facts[i].text.data);
        buffer_append_byte(json, ']');
    }
    buffer_append_text(json, "],");
}

static void put_caveats(struct buffer *json, const char *lines)
{
    buffer_append_text(json, "\"caveats\":[");
    while (*lines) {
        size_t size = strcspn(lines, "\n");
        buffer_append_byte(json, '"');
        json_append_escaped(json, lines, size);
        lines += size + 1;
        buffer_append_text(json, *lines ? "\"," : "\"");
    }
    buffer_append_text(json, "],");
}

bool html_write_payload(struct sink *sink, const struct report *report, const char *opens)
{
    const struct summary *summary = report->summary;
    const struct view_options *options = report->view->options;
    const char *measure = (const char *)summary->measure.data;
    struct buffer *out = &sink->bytes;

    buffer_printf(out, "{\"version\":%d,", PAYLOAD_VERSION);
    put_text(out, "title", options->title ? options->title : "");
    put_text(out, "subject", (const char *)summary->subject.data);
    put_text(out, "measure", measure);
    put_text(out, "event",
             report->view->event < EVENT_KINDS
                 ? profile_event_name(report->view->profile, report->view->event)
                 : "");
    put_text(out, "opens", opens);
    put_text(out, "unit", summary->unit);
    buffer_printf(out, "\"start\":%" PRIu64 ",", report->view->profile->facts.start_ns / NS_PER_MS);
    put_facts(out, summary);
    put_caveats(out, (const char *)summary->caveats.data);
    put_text(out, "empty", summary->empty ? summary->empty : "");
    put_flag(out, "reversed", options->reverse);
    put_flag(out, "icicle", options->reverse != options->inverted);
    bool whole = html_write_tree(sink, report->view);
    buffer_append_byte(out, '}');
    return whole;
}

static bool write_page(struct sink *sink, const struct report *report, const char *opens)
{
    buffer_append_text(&sink->bytes, viewer_page_head);
    bool whole = html_write_payload(sink, report, opens);
    buffer_append_text(&sink->bytes, viewer_page_tail);
    return whole;
}

static bool write_html(struct sink *sink, const struct report *report)
{
    return write_page(sink, report, "graph");
}

static bool write_tree(struct sink *sink, const struct report *report)
{
    return write_page(sink, report, "tree");
}

const struct format tree_format = {
    .names = {"tree"},
    .style = {.typed = true, .reversible = true},
    .picture = true,
    .write = write_tree,
};

const struct format html_format = {
    .names = {"flamegraph", "html"},
    .extensions = {".html", ".htm"},
    .style = {.typed = true, .reversible = true},
    .picture = true,
    .write = write_html,
};
