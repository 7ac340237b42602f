// A load of what has just been stored takes the stored value.
void f(long n, float *a, float *b) {
    for (long i = 0; i < n; i++) {
        a[i] = b[i] / 3;
        float x = b[i + 1] * 2 + b[i + 2] * 3 + b[i + 3] * 4 + b[i + 4] * 5;
        b[i] = x + a[i];
    }
}
