/* A node's log: one line on stderr for each call, after the time in UTC. Any thread may call. */
#pragma once

__attribute__((format(printf, 2, 3))) void log_line(const char *label, const char *format, ...);

#define log_info(...) log_line("", __VA_ARGS__)
#define log_warning(...) log_line("warning: ", __VA_ARGS__)
#define log_error(...) log_line("error: ", __VA_ARGS__)
