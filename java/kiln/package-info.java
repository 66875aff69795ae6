/**
 * Lets a program drive the kiln profiler ({@link kiln.Kiln}), and tell it what each thread is working on
 * ({@link kiln.Labels}, {@link kiln.Span}).
 */
package kiln;
