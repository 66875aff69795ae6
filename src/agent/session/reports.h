/* The answers to status, metrics and list. */
#pragma once

#include "agent/session/session.h"

/* `path` is the session's output, or NULL. */
void report_status(struct buffer *text, const struct session_status *status, const char *path);
void report_metrics(struct buffer *text, const struct tally *tally);
void report_events(struct buffer *text);
