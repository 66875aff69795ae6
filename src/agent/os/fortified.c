/* Debian's static libraries call these two of glibc's. musl lacks them, and would not load the agent. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int checked_snprintf(char *to, size_t size, int level, size_t room, const char *format,
                     ...) __asm__("__snprintf_chk");
int checked_sprintf(char *to, int level, size_t room, const char *format, ...) __asm__("__sprintf_chk");

int checked_snprintf(char *to, size_t size, int level, size_t room, const char *format, ...)
{
    (void)level;
    if (size > room)
        abort();
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(to, size, format, arguments);
    va_end(arguments);
    return length;
}

int checked_sprintf(char *to, int level, size_t room, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    /* No room is known if it is the largest, and musl refuses one past INT_MAX. */
    int length = room > INT_MAX ? vsprintf(to, format, arguments) : vsnprintf(to, room, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length >= room)
        abort();
    return length;
}
