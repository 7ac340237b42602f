/* Compiled with other flags than the rest. */
#include <math.h>

static double power(double base, double x) { return pow(base, x); }
double folded(int which, double x) { return which ? power(8, 1 / x) : power(x, 1 / x); }
double foreign(double a, double b, double c) { return a * b + c; }
double deepest(double x) { return x * x / (x + 1); }
