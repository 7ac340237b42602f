/* A time-out by setcontext, which runs no cleanup. The program then reuses its array. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { N = 400000 };
double y[N];
static ucontext_t way_out;
static volatile int is_late, written;

static void leave(int number) { is_late = 1, setcontext(&way_out); }

__attribute__((noinline)) void fill(int terms)
{
    for (int i = 0; i < N; i++)
        for (int k = 0; k < terms; k++)
            y[i] += 2 + sin(i + k);
}

int main(void)
{
    fill(2);
    signal(SIGALRM, leave);
    getcontext(&way_out);
    if (!is_late)
        ualarm(30000, 0), fill(2000);
    memset(y, 0, sizeof y);
    usleep(50000);
    for (volatile int i = 0; i < N; i++)
        written += y[i] != 0;
    printf("%d written after the time-out\n", written);
}
