#include "formats/reports/prose.h"

#include <string.h>

enum {
    WIDTH = 100
};

static void begin_block(struct prose *prose)
{
    const struct buffer *out = prose->out;
    if (out->size >= 2 && out->data[out->size - 2] != '\n')
        buffer_append_byte(prose->out, '\n');
}

static void append_escaped(struct buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (strchr("\\`*_[]<>&|~$#", *at))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, (uint8_t)*at);
    }
}

/* A command, which begins after a colon, stays on one line so that it can be copied. */
static const char *command_in(const char *text)
{
    static const char *const programs[] = {": kiln -", ": node -",         ": py-spy r",
                                           ": perf r", ": dotnet-trace c", ": go tool"};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (strstr(text, programs[i]))
            return strstr(text, programs[i]) + 2;
    return strchr(text, 0);
}

static void append_wrapped(struct buffer *out, const char *text, size_t indent)
{
    const char *command = command_in(text);
    for (size_t column = indent, length; *text; text += length + (text[length] == ' ')) {
        length = text == command ? strlen(text) : strcspn(text, " ");
        if (column > indent && (column + 1 + length > WIDTH || text == command)) {
            buffer_printf(out, "\n%*s", (int)indent + (text == command ? 2 : 0), "");
            column = indent;
        } else if (column > indent) {
            buffer_append_byte(out, ' ');
            column++;
        }
        buffer_append(out, text, length);
        column += length;
    }
}

static void end_line(struct prose *prose, size_t indent)
{
    if (prose->markdown)
        append_escaped(prose->out, buffer_text(&prose->line));
    else
        append_wrapped(prose->out, buffer_text(&prose->line), indent);
    buffer_append_byte(prose->out, '\n');
    prose->line.size = 0;
}

void prose_heading(struct prose *prose, unsigned level)
{
    begin_block(prose);
    if (prose->markdown)
        buffer_printf(prose->out, "%.*s ", (int)level + 1, "####");
    else
        buffer_append_text(prose->out, level > 1 ? "" : "--- ");
    buffer_append_text(&prose->line, prose->markdown || level > 1 ? "" : " ---");
    end_line(prose, 3);
    buffer_append_text(prose->out, prose->markdown ? "\n" : "");
}

void prose_paragraph(struct prose *prose, unsigned indent)
{
    if (prose->markdown)
        begin_block(prose);
    else
        buffer_printf(prose->out, "%*s", (int)indent, "");
    end_line(prose, indent);
    buffer_append_text(prose->out, prose->markdown ? "\n" : "");
}

void prose_item(struct prose *prose, unsigned indent)
{
    buffer_printf(prose->out, "%*s- ", prose->markdown ? 0 : (int)indent, "");
    end_line(prose, indent + 2);
}

void prose_items(struct prose *prose, unsigned indent, const char *prefix, const struct buffer *lines)
{
    const char *line = (const char *)lines->data, *end;
    for (size_t left = lines->size; left && (end = memchr(line, '\n', left));
         left -= (size_t)(end + 1 - line), line = end + 1)
        PROSE(item, prose, indent, "%s%.*s", prefix, (int)(end - line), line);
}

/* In Markdown it is indented, since no name can end such a block as it could a fence. */
void prose_code(struct prose *prose, unsigned indent)
{
    for (const char *line = buffer_text(&prose->line); *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        buffer_printf(prose->out, "%*s%.*s\n", prose->markdown ? 4 : (int)indent, "", length, line);
        line += length;
    }
    prose->line.size = 0;
}

void prose_end(struct prose *prose)
{
    prose->out->failed |= prose->line.failed;
    buffer_free(&prose->line);
}
