/* A library that Hazards loads, runs and unloads. */

int plugin_work(int rounds)
{
    volatile int done = 0;
    while (done < rounds)
        done = done + 1;
    return done;
}
