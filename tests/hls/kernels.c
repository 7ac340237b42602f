/* Functions for the HLS cost model. */
void product(double a[60][80], double b[80][70], double c[60][70])
{
#pragma ACCEL PIPELINE auto{PIPE}
    for (int i = 0; i < 60; i++)
        for (int j = 0; j < 70; j++) {
            double sum = 0;
#pragma ACCEL PARALLEL reduction=sum FACTOR=auto{LANES}
            for (int k = 0; k < 80; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
}

static int twice(int x) { return 2 * x; }

void scale(int n, const int *x, int *y)
{
    for (int i = 0; i < n; i++) {
#pragma HLS pipeline II=3
#pragma HLS dependence variable=y false
        y[i] = twice(x[i]);
    }
}

void shapes(float a[32][32], float *x, const int *next)
{
    for (int i = 0; i < 32; i++)
        for (int j = 0; j <= i; j++)
            a[i][j] *= 2;
    for (int i = 99; i > 0; i -= 7)
        x[i] = x[i + 7] * 3;
    for (int at = 0; at >= 0; at = next[at]) {
#pragma HLS loop_tripcount max=500
        x[at] = 0;
    }
}

int factorial(int n) { return n ? n * factorial(n - 1) + factorial(n / 2) : 1; }
